/* The tables that only an engine's objects need. schema.c makes them. */
#pragma once

#define ENGINE_TABLES \
	"CREATE TABLE IF NOT EXISTS engine_leak (id TEXT PRIMARY KEY, inode INTEGER," \
	"  born_ns INTEGER) WITHOUT ROWID;" \
	"CREATE TABLE IF NOT EXISTS engine_name (name TEXT, id TEXT, at_ms INTEGER," \
	"  PRIMARY KEY (name, id)) WITHOUT ROWID;" \
	"CREATE INDEX IF NOT EXISTS engine_name_by_time ON engine_name (at_ms);" \
	"CREATE TABLE IF NOT EXISTS engine_volume (removal TEXT PRIMARY KEY, labels TEXT)" \
	"  WITHOUT ROWID;"
