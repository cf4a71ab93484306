require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables", "special-use"];

if environment :matches "imap.mailbox" "*" {
  set "mailbox" "${1}";
}

# Deleting spam, or filing it as spam elsewhere, does not call it good. Mail programs that ignore
# the special-use flags make folders of their own, so the usual names count too.
if anyof (
  specialuse_exists "${mailbox}" "\\Trash",
  specialuse_exists "${mailbox}" "\\Junk",
  string :matches "${mailbox}" ["*Trash*", "*Deleted*", "*Junk*", "*Spam*", "*已删除*", "*垃圾*"]
) {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "report" ["ham", "${1}"];
}
