#include "snapshot/store/reminders.h"

#include "policy/base/clock.h"
#include "snapshot/store/sql.h"

bool reminders_are_due(struct store *store, const char *series, const char *keep, gint64 pass_ms)
{
	if (SQL_CHANGE(store,
		       "UPDATE reminder SET seen_ms = ?3 WHERE series = ?1 AND keep = ?2"
		       " AND ?3 - told_ms BETWEEN 0 AND ?4",
		       series, keep, pass_ms, DAY_MS - 1))
		return false;
	SQL_DO(store, "INSERT OR REPLACE INTO reminder VALUES (?, ?, ?3, ?3)", series, keep,
	       pass_ms);
	return true;
}

void reminders_forget_others(struct store *store, const char *series, gint64 pass_ms)
{
	SQL_DO(store,
	       "DELETE FROM reminder WHERE (series = ?1 AND seen_ms != ?2) OR"
	       " told_ms <= ?2 - ?3",
	       series, pass_ms, DAY_MS);
}
