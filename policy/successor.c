#include "policy/successor.h"

void successor_compare(struct signs *signs, const GArray *earlier, const GArray *now)
{
	const struct part *account = parts_with(now, IS_ACCOUNT);
	const struct part *old_account = parts_with(earlier, IS_ACCOUNT);
	const struct part *new_part = parts_replaced(earlier, now);

	signs->present = now->len > 0;
	signs->has_account = account;
	signs->had_home = parts_with(earlier, IS_USER_DATA);
	signs->other_account = old_account && !(account && part_is_same(account, old_account));
	signs->other_home = parts_other_home(earlier, now);
	signs->changed = parts_changed(earlier, now);
	signs->newcomer = !new_part			       ? NEW_NOTHING
			  : kind_is(new_part->kind, IS_REMADE) ? NEW_REMADE
							       : NEW_PART;
	signs->overlap = parts_overlap(earlier, now);
}

/*
 * `restore` goes ahead when the evidence is unclear. It refuses if another account now has the name
 * or the paths.
 */
static bool stands_in_the_way(const struct signs *signs)
{
	/* Its own account, never deleted or put back since, which its daemon may be using again. */
	if (signs->has_account && signs->rows_saved && !signs->account_lost)
		return signs->other_home;
	return signs->other_home ||
	       (signs->has_account && (signs->rows_differ || !signs->rows_saved)) ||
	       (signs->newcomer == NEW_PART && !signs->overlap);
}

enum succession successor_judge(const struct signs *signs)
{
	if (signs->requested)
		return stands_in_the_way(signs)			  ? SUCCESSION_CERTAIN
		       : signs->has_account && signs->rows_differ ? SUCCESSION_ALTERED
								  : SUCCESSION_NONE;

	/* An account made again with the same name and uid has the same stamp. */
	bool may_be_remade = signs->resumed && signs->present &&
			     (signs->contested || signs->account_lost || signs->rows_differ);
	/* A daemon may make a run directory again, but a new agent would have a home by now. */
	bool shows_itself = signs->rows_differ || signs->newcomer == NEW_PART ||
			    (signs->newcomer == NEW_REMADE && !signs->had_home);
	/* That it has no account tells nothing where the removal itself deleted it. */
	bool account_changed_hands =
		signs->other_account && (signs->has_account || !signs->account_lost);

	if (signs->doubtful || !(signs->changed || may_be_remade))
		return SUCCESSION_NONE;
	if (signs->account_lost && !shows_itself && signs->listed == ANSWER_UNKNOWN)
		return SUCCESSION_UNHEARD;
	/* Other rows alone may be a successor's that has yet to make its home. */
	if (!signs->account_lost && !signs->changed && signs->rows_differ)
		return SUCCESSION_ALTERED;
	if (signs->other_home || account_changed_hands ||
	    (signs->account_lost && (shows_itself || signs->listed != ANSWER_YES)))
		return SUCCESSION_CERTAIN;
	return SUCCESSION_TAKEN_OVER;
}
