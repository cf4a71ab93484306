# Runs when a user puts a message in a folder, and reports what that says about the message.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.imapsieve",
  "vnd.dovecot.pipe"];

# Mail programs that ignore the special-use flags make folders of their own, by these names.
set "junk" "|Junk|Spam|Junk E-mail|Junk Email|Junk Mail|Junk-E-Mail|Bulk|Bulk Mail|Quarantine|";
set "junk" "${junk}垃圾邮件|垃圾郵件|垃圾箱|垃圾邮件箱|垃圾信件|垃圾信件匣|Spamverdacht|";
set "junk" "${junk}Courrier indésirable|Indésirables|Pourriel|Correo no deseado|No deseado|";
set "junk" "${junk}Posta indesiderata|Indesiderata|Lixo Eletrônico|Ongewenste e-mail|Skräppost|";
set "junk" "${junk}Wiadomości-śmieci|Спам|Нежелательная почта|迷惑メール|스팸함|스팸편지함|정크 메일|";
set "trash" "|Trash|Bin|Deleted|Deleted Items|Deleted Messages|Recycle Bin|已删除|已删除邮件|";
set "trash" "${trash}已删除的邮件|废件箱|废纸篓|回收站|已刪除|已刪除郵件|已刪除的郵件|刪除的郵件|垃圾桶|";
set "trash" "${trash}資源回收筒|Papierkorb|Gelöschte Elemente|Gelöschte Objekte|Corbeille|";
set "trash" "${trash}Éléments supprimés|Papelera|Elementos eliminados|Cestino|Posta eliminata|Lixeira|";
set "trash" "${trash}Itens Excluídos|Prullenbak|Verwijderde items|Papperskorgen|Kosz|Корзина|Удаленные|";
set "trash" "${trash}ゴミ箱|ごみ箱|削除済みアイテム|휴지통|지운 편지함|";
set "ham" "|Ham|Not Spam|NotSpam|Not Junk|非垃圾邮件|正常邮件|";

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "target" "${1}"; }
# A program that moves mail by uploading it again (APPEND) does not say where it was.
if allof (environment :is "imap.cause" "COPY", environment :matches "vnd.dovecot.mailbox-from" "*") {
  set "source" "${1}";
}

# Dovecot 2.3 compares strings by their case.
set :lower "junk" "${junk}";
set :lower "trash" "${trash}";
set :lower "ham" "${ham}";
set :lower "to" "${target}";
set :lower "from" "${source}";

# Some servers keep all folders below the inbox.
if string :matches "${to}" ["inbox.*", "inbox/*"] { set "to" "${1}"; }
if string :matches "${from}" ["inbox.*", "inbox/*"] { set "from" "${1}"; }

if not string :is "${source}" "" {
  if anyof (specialuse_exists "${source}" "\\Junk", string :contains "${junk}" "|${from}|") {
    set "was" "junk";
  } elsif anyof (specialuse_exists "${source}" "\\Trash", string :contains "${trash}" "|${from}|") {
    set "was" "trash";
  }
}

if anyof (specialuse_exists "${target}" "\\Junk", string :contains "${junk}" "|${to}|") {
  if not string :is "${was}" "junk" {
    pipe :copy "report" ["spam", "${user}"];
  }
  stop;
}

# Deleting spam, or filing it below Junk or as "Old spam", does not call it good.
set "parent" "${to}";
if string :matches "${to}" ["*/*", "*.*"] { set "parent" "${1}"; }
if anyof (
  specialuse_exists "${target}" "\\Trash",
  string :contains "${junk}${trash}" "|${parent}|",
  allof (
    string :contains "${to}" ["trash", "deleted", "junk", "spam", "删除", "刪除", "垃圾"],
    not string :contains "${ham}" "|${to}|"
  )
) {
  stop;
}

if string :is "${was}" "junk" {
  pipe :copy "report" ["ham", "${user}"];
} elsif anyof (string :is "${was}" "trash", allof (string :is "${source}" "", string :is "${target}" "INBOX")) {
  # It may have been in Junk before: because a filter flagged it, or because the user reported it.
  if header :is ["X-Spam-Flag", "X-Spam"] "YES" {
    pipe :copy "report" ["ham", "${user}"];
  } else {
    pipe :copy "report" ["undo", "${user}"];
  }
}
