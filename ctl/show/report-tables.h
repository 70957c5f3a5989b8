/* The tables of a Report's result, on standard output. Each ends in an empty line. */
#pragma once

#include "common/base/json.h"

void report_print_functions(const cJSON *result);
void report_print_waits(const cJSON *result);
void report_print_sites(const cJSON *result);
void report_print_callers(const cJSON *result);
void report_print_callees(const cJSON *result);
int report_print_tree(const cJSON *result, bool of_callers);

/* After source_text_add(). */
void report_print_lines(const cJSON *result);

/* A line for each node of a tree: its cells, and then its name. */
typedef void (*PrintCells)(const cJSON *result, const cJSON *node);
int report_print_nodes(const cJSON *result, const cJSON *nodes, PrintCells print_cells);
