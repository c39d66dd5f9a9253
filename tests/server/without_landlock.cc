// Runs a command as on a kernel that has no Landlock.
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>

int main(int count, char** words) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name("landlock_create_ruleset"), 0);
  if (count > 1 && seccomp_load(filter) == 0) execv(words[1], words + 1);
  return 1;
}
