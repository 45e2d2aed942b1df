#include "snapshot/host/privileges.h"

#include "policy/base/fault.h"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct _cap_struct Capabilities;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capabilities, cap_free)

#define READ (1U << PRIVILEGES_READ)
#define OBSERVE (1U << PRIVILEGES_OBSERVE)
#define WATCH (1U << PRIVILEGES_WATCH)
#define RENUMBER (1U << PRIVILEGES_RENUMBER)
#define REMOVE (1U << PRIVILEGES_REMOVE | RENUMBER)

static const struct use {
	cap_value_t capability;
	unsigned kept_by;
	const char *name;
	const char *required_to; /* NULL if accounts can be removed without it */
} uses[] = {
	{ CAP_DAC_OVERRIDE, READ | OBSERVE | WATCH | REMOVE, "CAP_DAC_OVERRIDE", "enter homes" },
	{ CAP_DAC_READ_SEARCH, READ | OBSERVE | WATCH | REMOVE, "CAP_DAC_READ_SEARCH", NULL },
	{ CAP_FOWNER, READ | OBSERVE | REMOVE, "CAP_FOWNER", "delete in sticky directories" },
	{ CAP_KILL, OBSERVE | REMOVE, "CAP_KILL", "end processes" },
	{ CAP_SYS_PTRACE, OBSERVE | REMOVE, "CAP_SYS_PTRACE", "tell whose a process is" },
	{ CAP_SETUID, OBSERVE | REMOVE, "CAP_SETUID", NULL }, /* a probe's `user` */
	{ CAP_SETGID, OBSERVE | REMOVE, "CAP_SETGID", NULL },
	{ CAP_CHOWN, READ | OBSERVE | REMOVE, "CAP_CHOWN", "rewrite the account files" },
	{ CAP_SYS_ADMIN, WATCH | REMOVE, "CAP_SYS_ADMIN", NULL }, /* fanotify, mounts, IPC */
	{ CAP_SYS_CHROOT, REMOVE, "CAP_SYS_CHROOT", NULL },	  /* entering a mount namespace */
	{ CAP_AUDIT_WRITE, REMOVE, "CAP_AUDIT_WRITE", NULL },
	{ CAP_SETFCAP, RENUMBER, "CAP_SETFCAP", NULL }, /* chown drops a file's capabilities */
	{ CAP_PERFMON, WATCH, "CAP_PERFMON", NULL },
	{ CAP_IPC_LOCK, WATCH, "CAP_IPC_LOCK", NULL }, /* perf's rings */
};

static bool holds(cap_t capabilities, cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;

	return capabilities && cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value) == 0 &&
	       value == CAP_SET;
}

bool privileges_keep(enum privileges set, GError **error)
{
	g_autoptr(Capabilities) now = cap_get_proc();
	g_autoptr(Capabilities) kept = now ? cap_dup(now) : NULL;

	if (!kept)
		return fault_errno(error, "cannot read its capabilities");
	/* Without this one, a process shows only to those who have all the capabilities that it
	 * has. */
	if (set != PRIVILEGES_READ && set != PRIVILEGES_WATCH && !holds(now, CAP_SYS_PTRACE))
		return true;
	cap_clear_flag(kept, CAP_EFFECTIVE);
	/* Without root, or under no_new_privs, the programs that we start get only what we keep. */
	if (geteuid() == 0 && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0)
		cap_clear_flag(kept, CAP_PERMITTED);
	for (const struct use *use = uses; use < uses + G_N_ELEMENTS(uses); use++) {
		if (use->kept_by & 1U << set && holds(now, use->capability)) {
			cap_set_flag(kept, CAP_EFFECTIVE, 1, &use->capability, CAP_SET);
			cap_set_flag(kept, CAP_PERMITTED, 1, &use->capability, CAP_SET);
		}
	}
	return cap_set_proc(kept) == 0 || fault_errno(error, "cannot drop capabilities");
}

bool privileges_check_scope(const struct scope *scope, GError **error)
{
	g_autoptr(Capabilities) now = cap_get_proc();
	g_autoptr(GString) missing = g_string_new(NULL);

	for (const struct use *use = uses; use < uses + G_N_ELEMENTS(uses); use++)
		if (use->required_to && !holds(now, use->capability))
			g_string_append_printf(missing, "%s%s (to %s)", missing->len ? ", " : "",
					       use->name, use->required_to);
	return missing->len == 0 || !scope_pattern(scope, IS_ACCOUNT) ||
	       fault(error, "removing accounts needs %s; run it as root, with sudo for example",
		     missing->str);
}

bool privileges_check_unmount(const char *target, GError **error)
{
	g_autoptr(Capabilities) now = cap_get_proc();

	return holds(now, CAP_SYS_ADMIN) ||
	       fault(error,
		     "detaching the mount at %s needs CAP_SYS_ADMIN; run it as root, or "
		     "unmount that first",
		     target);
}

bool privileges_lack_ptrace(void)
{
	g_autoptr(Capabilities) now = cap_get_proc();

	return !holds(now, CAP_SYS_PTRACE);
}
