#include "policy/opt_out.h"
#include "tests/unit/unit.h"

#define GITHUB "RUNNER_TRACKING_ID=github_1 GITHUB_RUN_ID=7"
#define JENKINS "JENKINS_HOME=/j BUILD_ID=12 JENKINS_NODE_COOKIE=ab"

static const struct {
	const char *story, *job, *process, *variable;
} cases[] = {
	{ "GitHub's cookie as it was", GITHUB, GITHUB, NULL },
	{ "emptied", GITHUB, "RUNNER_TRACKING_ID=", "RUNNER_TRACKING_ID" },
	{ "changed", GITHUB, "RUNNER_TRACKING_ID=github_2", "RUNNER_TRACKING_ID" },
	{ "unset", GITHUB, "GITHUB_RUN_ID=7", "RUNNER_TRACKING_ID" },
	{ "unset under run", GITHUB, "SWEEPSAFE_RUN=a", "RUNNER_TRACKING_ID" },
	{ "dropped by sudo", GITHUB, "SUDO_USER=ci SWEEPSAFE_RUN=a", NULL },
	{ "dropped by env -i", GITHUB, "", NULL },
	{ "emptied for the whole step",
	  "RUNNER_TRACKING_ID=", "RUNNER_TRACKING_ID=", "RUNNER_TRACKING_ID" },
	{ "set to 0 for the whole step", "RUNNER_TRACKING_ID=0", "RUNNER_TRACKING_ID=0",
	  "RUNNER_TRACKING_ID" },
	{ "unknown to the snapshot", "", GITHUB, NULL },
	{ "Jenkins' cookies as they were", JENKINS, JENKINS, NULL },
	{ "a pipeline's changed", JENKINS, "JENKINS_HOME=/j BUILD_ID=12 JENKINS_NODE_COOKIE=x",
	  "JENKINS_NODE_COOKIE" },
	{ "a freestyle job's changed", "JENKINS_URL=u BUILD_ID=12", "BUILD_ID=x", "BUILD_ID" },
	{ "the customary word", "", "BUILD_ID=dontKillMe", "BUILD_ID" },
	{ "a BUILD_ID that is not Jenkins'", "BUILD_ID=1", "BUILD_ID=2", NULL },
	{ "no runner", "", "SWEEPSAFE_RUN=a", NULL },
};

static gboolean is_among(const char *word, void *words)
{
	return g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL);
}

START_TEST(a_process_is_marked_as_its_runner_would_see_it)
{
	g_auto(GStrv) job = g_strsplit(cases[_i].job, " ", -1);
	g_auto(GStrv) process = g_strsplit(cases[_i].process, " ", -1);
	g_autoptr(GPtrArray) cookies = opt_out_cookies(job);

	ASSERT_TEXT(cases[_i].story, opt_out_variable(process, is_among, cookies),
		    cases[_i].variable);
}
END_TEST

void opt_out_tests(TCase *tests)
{
	ADD_TABLE(tests, a_process_is_marked_as_its_runner_would_see_it, cases);
}
