/* A profile's stacks as numbers, for `diff` and `report --flame`, which may get them from another process.
 * Its frames are those of `report`. It is never a user's file, and only one version reads it:
 *
 *     the count of names, and for each its size and its bytes
 *     to the end, for each stack: its value, its samples, its weight_grain(), 1 if it starts
 *     with its group of `--by`, its depth, and its names' indices, root first
 *
 * Each number is a ULEB128. A stack may come more than once. */
#pragma once

#include "convert/write/base/writer.h"

/* Of Export. It asks for this in place of a format. */
#define STACK_TABLE_PARAMETER "stackTable"

extern const WriterType stack_table_writer;
