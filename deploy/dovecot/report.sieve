# Runs when a user puts a message in a folder, and reports what that says about the message.
#
# Any folder may be somebody's trash or spam folder, in any language. So a move reports good mail only
# if its target is known to hold good mail. A special-use flag counts for more than a name.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.imapsieve",
  "vnd.dovecot.pipe"];

# Mail programs that ignore the special-use flags make folders of their own, by these names.
set "junk" "|Junk|Spam|Junk E-mail|Junk Email|Junk Mail|Junk-E-Mail|Bulk|Bulk Mail|Quarantine|";
set "junk" "${junk}垃圾邮件|垃圾郵件|垃圾邮件箱|垃圾信件|垃圾信件匣|垃圾電郵|Spamverdacht|";
set "junk" "${junk}Courrier indésirable|Indésirables|Pourriel|Pourriels|Correo no deseado|No deseado|";
set "junk" "${junk}Posta indesiderata|Indesiderata|Lixo Eletrônico|Ongewenste e-mail|Skräppost|";
set "junk" "${junk}Wiadomości-śmieci|Спам|Нежелательная почта|迷惑メール|스팸함|스팸편지함|정크 메일|";
set "ham" "|Ham|Not Spam|NotSpam|Not Junk|非垃圾邮件|正常邮件|";
set "archive" "|Archive|Archives|归档|存档|封存|Archiv|Archivo|Archivio|Arquivo|Archief|Архив|アーカイブ|";

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "target" "${1}"; }
# A program that moves mail by uploading it again (APPEND) does not say where it was.
if allof (environment :is "imap.cause" "COPY", environment :matches "vnd.dovecot.mailbox-from" "*") {
  set "source" "${1}";
}

# Dovecot 2.3 compares strings by their case.
set :lower "junk" "${junk}";
set :lower "ham" "${ham}";
set :lower "archive" "${archive}";
set :lower "to" "${target}";
set :lower "from" "${source}";

# Some servers keep all folders below the inbox, and mail programs keep an archive for each year.
if string :matches "${to}" ["inbox.*", "inbox/*"] { set "to" "${1}"; }
if string :matches "${from}" ["inbox.*", "inbox/*"] { set "from" "${1}"; }
set "without_year" "${to}";
if string :matches "${to}" ["*.20??", "*/20??"] { set "without_year" "${1}"; }

if string :is "${source}" "" {
  set "was" "";
} elsif specialuse_exists "${source}" "\\Junk" {
  set "was" "junk";
} elsif anyof (specialuse_exists "${source}" "\\Trash", specialuse_exists "${source}" "\\Archive",
    specialuse_exists "${source}" "\\Sent", specialuse_exists "${source}" "\\Drafts") {
  set "was" "";
} elsif string :contains "${junk}" "|${from}|" {
  set "was" "junk";
}

if anyof (specialuse_exists "${target}" "\\Trash", specialuse_exists "${target}" "\\Sent",
    specialuse_exists "${target}" "\\Drafts") {
  stop;
} elsif specialuse_exists "${target}" "\\Junk" {
  set "is" "junk";
} elsif anyof (specialuse_exists "${target}" "\\Archive", string :contains "${archive}" "|${without_year}|") {
  set "is" "archive";
} elsif string :contains "${junk}" "|${to}|" {
  set "is" "junk";
} elsif anyof (string :is "${target}" "INBOX", string :contains "${ham}" "|${to}|") {
  set "is" "good";
} else {
  stop;
}

if string :is "${is}" "junk" {
  if not string :is "${was}" "junk" { pipe :copy "report" ["spam", "${user}"]; }
} elsif string :is "${was}" "junk" {
  pipe :copy "report" ["ham", "${user}"];
} elsif string :is "${is}" "good" {
  # It may have been in Junk before: because a filter flagged it, or because the user reported it.
  if header :is ["X-Spam-Flag", "X-Spam"] "YES" {
    pipe :copy "report" ["ham", "${user}"];
  } else {
    pipe :copy "report" ["undo", "${user}"];
  }
}
