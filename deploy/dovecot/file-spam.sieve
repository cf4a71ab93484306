# Runs on delivery. It asks for this mailbox's own verdict, and files spam in the Junk folder.
require ["editheader", "environment", "fileinto", "index", "mailbox", "special-use", "variables",
  "vnd.dovecot.environment", "vnd.dovecot.execute"];

# The milter's headers are for all recipients together. They stand if bayesgate does not answer, or finds
# that a sender wrote the stamp.
if exists "X-Bayesgate-Stamp" {
  if allof (
    execute :pipe :output "answer" "report" ["verdict", "${env.vnd.dovecot.username}"],
    string :matches "${answer}" "mailbox|*|*|*|*"
  ) {
    set "field" "${1}";
    set "level" "${2}";
    set "status" "${3}";
    # A second flag is that of another filter, whose verdict is to count too.
    if header :index 1 :matches "${field}" "Yes,*" { deleteheader :index 1 "X-Spam-Flag"; }
    if string :is "${field}" "X-Spam-Status" { deleteheader "X-Spam-Level"; }
    deleteheader :index 1 "${field}";
    if not string :is "${level}" "" { addheader "X-Spam-Level" "${level}"; }
    if string :matches "${status}" "Yes,*" { addheader "X-Spam-Flag" "YES"; }
    addheader "${field}" "${status}";
  }
  deleteheader "X-Bayesgate-Stamp";
}

if header :is "X-Spam-Flag" "YES" {
  # "INBOX." exists where it is the prefix of all folders.
  if mailboxexists "INBOX." { set "in" "INBOX."; }
  elsif mailboxexists "INBOX/" { set "in" "INBOX/"; }
  # The name counts only if no folder has the special use.
  if mailboxexists "${in}Junk" { set "junk" "${in}Junk"; }
  elsif mailboxexists "${in}Spam" { set "junk" "${in}Spam"; }
  elsif mailboxexists "${in}Junk Email" { set "junk" "${in}Junk Email"; }
  elsif mailboxexists "${in}Junk E-mail" { set "junk" "${in}Junk E-mail"; }
  elsif mailboxexists "${in}垃圾邮件" { set "junk" "${in}垃圾邮件"; }
  elsif mailboxexists "${in}spam" { set "junk" "${in}spam"; }
  elsif mailboxexists "INBOX.Junk" { set "junk" "INBOX.Junk"; }
  elsif mailboxexists "INBOX.Spam" { set "junk" "INBOX.Spam"; }
  else { set "junk" "${in}Junk"; }
  fileinto :specialuse "\\Junk" :create "${junk}";
  stop;
}
