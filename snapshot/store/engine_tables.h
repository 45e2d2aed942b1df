/* The tables that only an engine's objects need. schema.c makes them. */
#pragma once

#define ENGINE_TABLES ""
