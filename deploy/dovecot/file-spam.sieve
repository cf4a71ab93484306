# Runs on delivery, and files spam in the folder that has the special use \Junk.
require ["fileinto", "mailbox", "special-use", "variables"];

if header :is "X-Spam-Flag" "YES" {
  # If no folder has that use. Some servers keep all folders below the inbox.
  if mailboxexists "Junk" { set "junk" "Junk"; }
  elsif mailboxexists "Spam" { set "junk" "Spam"; }
  elsif mailboxexists "INBOX.Junk" { set "junk" "INBOX.Junk"; }
  elsif mailboxexists "INBOX.Spam" { set "junk" "INBOX.Spam"; }
  elsif mailboxexists "INBOX." { set "junk" "INBOX.Junk"; }
  elsif mailboxexists "INBOX/" { set "junk" "INBOX/Junk"; }
  else { set "junk" "Junk"; }
  fileinto :specialuse "\\Junk" :create "${junk}";
  stop;
}
