#include "policy/kinds.h"

#include <string.h>

const struct kind kinds[PART_KIND_COUNT] = {
#define KIND(id, name, noun, id_type, role, phase, disposal, traits, ...) \
	{ name, noun, ID_##id_type, ROLE_##role, PHASE_##phase, DISPOSAL_##disposal, traits },
#include "policy/kinds.def"
};

enum part_kind kind_named(const char *name)
{
	enum part_kind kind = 0;

	while (kind < PART_KIND_COUNT && strcmp(kinds[kind].name, name) != 0)
		kind++;
	return kind;
}

enum part_kind kind_with(enum trait trait)
{
	enum part_kind kind = 0;

	while (kind < PART_KIND_COUNT && (kinds[kind].traits & trait) != trait)
		kind++;
	return kind;
}
