/* A volume's data, which is in the quarantine before its engine is asked to remove the volume. */
#pragma once

#include "sweep/kinds/remover.h"

/* The move of its data, or NULL if the removal is not of a volume that held any. */
const struct move *volume_data_move(const struct removal *removal);

/* Before the volume goes: saves what a restore needs, and sees that the move is on the disk. */
bool volume_data_secure(struct store *store, const struct removal *removal, gint64 deadline_ms,
			GError **error);
/* After the engine has refused. */
void volume_data_return(const struct removal *removal);

/* Fails if its engine does not answer, or another volume has its name. */
bool volume_data_check(const struct removal *removal, GError **error);
/* Makes the volume again, with room for its data to be moved back. */
remover_return volume_data_make_room;
