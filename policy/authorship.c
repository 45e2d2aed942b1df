#include "policy/authorship.h"

enum writer authorship_writer(const struct writes *writes)
{
	if (!writes->is_same || !(writes->by_run || writes->by_other))
		return WRITER_UNSEEN;
	if (writes->by_other)
		return writes->by_run ? WRITER_MIXED : WRITER_OTHER;
	return writes->is_watched_still || writes->is_lasting ? WRITER_RUN : WRITER_STALE;
}

enum flaw authorship_judge(flaw_finder *find, void *data, char **why)
{
	enum flaw flaw = 0;

	while (flaw < FLAW_NONE && find(flaw, data, why) == ANSWER_NO)
		flaw++;
	return flaw;
}
