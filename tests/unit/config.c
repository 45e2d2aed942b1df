/* Configurations that are accepted. refusal.c has the others. */
#include "policy/base/clock.h"
#include "snapshot/host/config_file.h"
#include "tests/unit/unit.h"

static const char *const every_key[] = {
	"[scope]",
	"id = [a-z0-9]+",
	"user = ci-{id}",
	"home = /srv/homes/{id}",
	"key = /keys/{id}",
	"key = /keys/{id}.pub",
	"rundir = /run/ci/{id}",
	"unit = ci-{id}.service",
	"extra = /etc/ci/user-{uid}.d",
	"on_remove = stop ; wait # for it",
	"protect = demo-*",
	"[policy]",
	"settle = 1",
	"orphan_after = 2",
	"max_answer_age = 3",
	"keep_quarantine = 4",
	"keep_lanes = 5",
	"keep_history = 6",
	"max_delete = 7",
	"min_uid = 8",
	"spare_forgotten = never",
	"[probe the daemon]",
	"command = list --sep=: ; echo \"#\"",
	"match = ^  (\\w+)",
	"total = ^Total: (\\d+)",
	"empty = none",
	"timeout = 9",
	"retries = 10",
	"pid = 11",
	"user = nobody",
	"env = A=b = c",
	"env = D=",
};

static void scope_check(const struct scope *scope)
{
	static const char *const parts[] = { "ci-a", "/srv/homes/a", "/keys/a", "/keys/a.pub",
					     "/run/ci/a" };

	ck_assert_uint_eq(scope->patterns->len, G_N_ELEMENTS(parts));
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *name = pattern_expand(scope->patterns->pdata[i], "a");

		ck_assert_str_eq(name, parts[i]);
	}
	ck_assert(scope_allows_id(scope, "a1") && !scope_allows_id(scope, "A1"));
	ck_assert_str_eq(scope->units->pdata[0], "ci-{id}.service");
	ck_assert_str_eq(scope->extras->pdata[0], "/etc/ci/user-{uid}.d");
	ck_assert_str_eq(scope->on_remove, "stop ; wait # for it");
}

static void policy_check(const struct policy *got, const struct policy *want)
{
	ck_assert_int_eq(got->settle_ms, want->settle_ms);
	ck_assert_int_eq(got->orphan_after_ms, want->orphan_after_ms);
	ck_assert_int_eq(got->max_answer_age_ms, want->max_answer_age_ms);
	ck_assert_int_eq(got->keep_quarantine_ms, want->keep_quarantine_ms);
	ck_assert_int_eq(got->keep_lanes_ms, want->keep_lanes_ms);
	ck_assert_int_eq(got->keep_history_ms, want->keep_history_ms);
	ck_assert_int_eq(got->max_delete, want->max_delete);
	ck_assert_int_eq(got->min_uid, want->min_uid);
	ck_assert_int_eq(got->spare_forgotten, want->spare_forgotten);
	ck_assert_int_eq(got->no_probes, want->no_probes);
}

static void probe_check(const struct probe *probe)
{
	ck_assert_str_eq(probe->name, "the daemon");
	ck_assert_str_eq(probe->command, "list --sep=: ; echo \"#\"");
	ck_assert_str_eq(g_regex_get_pattern(probe->match), "^  (\\w+)");
	ck_assert_str_eq(g_regex_get_pattern(probe->total), "^Total: (\\d+)");
	ck_assert(g_regex_match(probe->empty, "none", 0, NULL));
	ck_assert(probe->timeout_ms == 9000 && probe->retries == 10 && probe->pid == 11);
	ck_assert_str_eq(probe->user, "nobody");
	ck_assert_uint_eq(probe->env->len, 2);
	ck_assert_str_eq(probe->env->pdata[0], "A=b = c");
	ck_assert_str_eq(probe->env->pdata[1], "D=");
}

static const struct {
	const char *start, *before_line, *between_lines, *end;
} spellings[] = {
	{ "", "", "\n", "\n" },
	{ "", "", "\n", "" },
	{ "\xef\xbb\xbf", "", "\n", "\n" },
	{ "", "", "\r\n", "\r\n" },
	{ "", "", "\r", "\r" },
	{ "", "    ", "\n", "\n" },
	{ "", "\t", " \t\n", "\n\n\n" },
	{ "# settle = 99\n", "", "\n\n; [policy]\n  # Zo\xeb\n", "\n#" },
	{ "\xef\xbb\xbf", " \t", "\r\n\r\n", "\r\n" },
};

START_TEST(every_key_reads_the_same_however_the_file_is_saved)
{
	g_autoptr(GString) text = g_string_new(spellings[_i].start);

	for (size_t i = 0; i < G_N_ELEMENTS(every_key); i++)
		g_string_append_printf(text, "%s%s%s", i ? spellings[_i].between_lines : "",
				       spellings[_i].before_line, every_key[i]);
	g_string_append(text, spellings[_i].end);

	g_autoptr(Config) config = unit_config(text->str);
	scope_check(&config->scope);
	policy_check(&config->policy, &(struct policy){ 1000, 2000, 3000, 4000, 5000, 6000, 7, 8,
							SPARE_NEVER, false, NULL });
	ck_assert_uint_eq(config->probes->len, 1);
	probe_check(config->probes->pdata[0]);
	ck_assert_pstr_eq(config_protects(config, "demo-1"), "demo-*");
}
END_TEST

static const gsize lengths[] = { 49, 199, 200, 2000, 500000 };

START_TEST(a_long_line_is_read_whole)
{
	g_autofree char *filler = g_strnfill(lengths[_i], 'x');
	g_autofree char *text = g_strdup_printf("#%s\n[probe %s]\ncommand = %s\nretries = 1",
						filler, filler, filler);
	g_autoptr(Config) config = unit_config(text);
	const struct probe *probe = config->probes->pdata[0];

	ck_assert(g_str_equal(probe->name, filler) && g_str_equal(probe->command, filler));
	ck_assert_int_eq(probe->retries, 1);
}
END_TEST

START_TEST(what_is_left_out_has_its_documented_default)
{
	g_autoptr(Config) config = unit_config("[scope]\nuser = ci-{id}\n[probe p]\ncommand = ls");
	g_autofree char *home = pattern_expand(scope_pattern(&config->scope, IS_HOME), "a");
	const struct probe *probe = config->probes->pdata[0];

	policy_check(&config->policy,
		     &(struct policy){ 20 * MINUTE_MS, HOUR_MS, SECOND_MS, 7 * DAY_MS, DAY_MS,
				       90 * DAY_MS, 10, 1000, SPARE_ALWAYS, false, NULL });
	ck_assert_str_eq(home, "/home/ci-a");
	ck_assert(scope_allows_id(&config->scope, "aZ0_-") &&
		  !scope_allows_id(&config->scope, "a.b"));
	ck_assert(probe->timeout_ms == 35 * SECOND_MS && probe->retries == 3 && !probe->pid);
	ck_assert(!probe->match && !probe->total && !probe->empty && !probe->user);
}
END_TEST

START_TEST(an_empty_file_covers_nothing)
{
	g_autoptr(Config) config = unit_config("");

	ck_assert(scope_is_empty(&config->scope) && !config->policy.no_probes);
}
END_TEST

static const struct {
	enum config_role role;
	const char *text;
} additions[] = {
	{ CONFIG_DROP_IN, "[scope]\nprotect = b*\n[probe p]\ncommand = second" },
	{ CONFIG_GUEST, "[scope]\nuser = x-{id}\nprotect = b*\n[policy]\nsettle = 0\n"
			"[probe p]\ncommand = second" },
};

START_TEST(another_file_adds_probes_and_protection_and_replaces_nothing)
{
	g_autoptr(Config) config =
		unit_config("[scope]\nuser = ci-{id}\nprotect = a?\n[probe p]\ncommand = first");

	ck_assert(config_parse(config, additions[_i].role, "more.conf", additions[_i].text,
			       strlen(additions[_i].text), NULL));
	ck_assert_uint_eq(config->probes->len, 2);

	const struct probe *first = config->probes->pdata[0], *second = config->probes->pdata[1];
	ck_assert_str_eq(first->command, "first");
	ck_assert_str_eq(second->command, "second");
	ck_assert_str_eq(second->name, "p (2)");
	ck_assert(config_protects(config, "a1") && config_protects(config, "b12"));
	ck_assert(!config_protects(config, "a12") && !config_protects(config, NULL));
	ck_assert_uint_eq(config->scope.patterns->len, 2);
	ck_assert_int_eq(config->policy.settle_ms, 20 * MINUTE_MS);
}
END_TEST

static const struct {
	const char *line, *kept, *other;
	bool refused;
} protections[] = {
	{ "^demo-.*$", "demo-a", "a-demo-a", true },
	{ "^demo", "demo-a", "ademo", true },
	{ "-prod$", "a-prod", "a-prod2", true },
	{ "^demo-\\d+$", "demo-12", "demo-a", true },
	{ "demo-[0-9]+", "demo-12", "demo-a", true },
	{ "demo-.+", "demo-a", "demo", true },
	{ "^(demo)(-a)?$", "demo", "other", true },
	{ "demo-\\*", "demo-a", "demo", true },
	{ "demo-%", "demo-a", "demo", true },
	{ "demo-*#sales", "demo-a", "sales", true },
	{ "/home/ci-demo/", "demo", "home", true },
	{ "/home/ci-demo-*", "ci-demo-a", "ci-other", true },
	{ "/keys/demo.pub", "demo", "keys", true },
	{ "~ci-demo", "ci-demo", "ci-other", true },
	{ "demo-.*", "demo-a", "demo", false },
	{ "demo.*", "demo1", "dem", false },
	{ ".*-prod", "a-prod", "prod", false },
	{ "demo-\\d*", "demo-1", "other", false },
	{ "demo.", "demo", "demo1", false },
	{ "Demo-*", "demo-a", "other", false },
	{ "[demo-a]", "demo-a", "demo", false },
	{ "john.*\nid = [a-z.]+", "john.doe", "johnny", false },
	{ "Demo\nid = \\w+", "demo", "demo1", false },
	{ "demo-*\nid = [\\w-]+", "DEMO-a", "other", false },
	{ "[!a-z]*\nid = \\w+", "Demo", "demo", false },
};

START_TEST(a_protect_line_covers_what_it_was_meant_to)
{
	const char *line = protections[_i].line;
	g_autofree char *text =
		g_strconcat("[scope]\nuser = ci-{id}\nkey = /keys/{id}.pub\nprotect = ", line,
			    strchr(line, '\n') ? "" : "\nid = [a-z0-9-]+", NULL);
	g_autoptr(Config) recorded = config_recall("test.conf", text, NULL), fresh = config_new();
	bool accepted = config_parse(fresh, CONFIG_MAIN, "test.conf", text, strlen(text), NULL);

	ck_assert_msg(accepted != protections[_i].refused, "%s", line);
	ck_assert_msg(config_protects(accepted ? fresh : recorded, protections[_i].kept), "%s",
		      line);
	ck_assert_msg(!config_protects(accepted ? fresh : recorded, protections[_i].other), "%s",
		      line);
}
END_TEST

static const struct {
	const char *line, *nobody, *other;
} empties[] = {
	{ "\"No agents\"", "No agents", "No" },
	{ "\"No agents\"", "\"No agents\"", "\"No\"" },
	{ "'^$'", "", "a1" },
	{ "^No agents$  # when idle", "No agents", "a1" },
	{ "\"none\" ; idle", "none", "idle" },
	{ "ID # NAME", "ID # NAME", "NAME" },
	{ "(none)", "(none)", "a1" },
	{ "No agents (0)", "No agents (0)", "No agents (1)" },
};

START_TEST(empty_fits_its_answer_with_quotes_or_a_comment_too)
{
	g_autofree char *text =
		g_strconcat("[probe p]\ncommand = list\nempty = ", empties[_i].line, NULL);
	g_autoptr(Config) config = unit_config(text);
	const struct probe *probe = config->probes->pdata[0];

	ck_assert_msg(g_regex_match(probe->empty, empties[_i].nobody, 0, NULL), "%s", text);
	ck_assert_msg(!g_regex_match(probe->empty, empties[_i].other, 0, NULL), "%s", text);
}
END_TEST

static const struct {
	const char *story, *now, *earlier;
	bool is_cut;
} rewrites[] = {
	{ "a blank line is as good as nothing", "\r\n", "[scope]\n", true },
	{ "a file that was never seen has lost nothing", "", NULL, false },
	{ "nor has one that was blank", "", "\n", false },
	{ "a last line may lose its end", "protect = a", "protect = a\n", false },
	{ "a file that now ends with a header is cut", "[scope]", "[scope]\n", true },
	{ "a shorter value is an edit", "protect = a\n", "protect = ab\n", false },
	{ "a comment shows that the rest was dropped on purpose", "[scope]\n#\n",
	  "[scope]\nprotect = a\n", false },
};

START_TEST(an_edit_is_told_from_a_drop_in_in_mid_write)
{
	const struct config_file file = { .text = (char *)rewrites[_i].now };

	ck_assert_msg(config_file_is_cut(&file, rewrites[_i].earlier) == rewrites[_i].is_cut, "%s",
		      rewrites[_i].story);
}
END_TEST

START_TEST(a_drop_in_that_is_written_up_to_any_byte_is_cut)
{
	static const char whole[] = "[scope]\nprotect = demo-*\n\n[probe p]\ncommand = list";

	for (size_t length = 0; length <= strlen(whole); length++) {
		g_autofree char *text = g_strndup(whole, length);

		ck_assert(config_file_is_cut(&(struct config_file){ .text = text }, whole) ==
			  (length < strlen(whole)));
	}
}
END_TEST

void config_tests(TCase *tests)
{
	ADD_TABLE(tests, an_edit_is_told_from_a_drop_in_in_mid_write, rewrites);
	tcase_add_test(tests, a_drop_in_that_is_written_up_to_any_byte_is_cut);
	ADD_TABLE(tests, every_key_reads_the_same_however_the_file_is_saved, spellings);
	ADD_TABLE(tests, a_long_line_is_read_whole, lengths);
	tcase_add_test(tests, what_is_left_out_has_its_documented_default);
	tcase_add_test(tests, an_empty_file_covers_nothing);
	ADD_TABLE(tests, a_protect_line_covers_what_it_was_meant_to, protections);
	ADD_TABLE(tests, empty_fits_its_answer_with_quotes_or_a_comment_too, empties);
	ADD_TABLE(tests, another_file_adds_probes_and_protection_and_replaces_nothing, additions);
}
