#include "ctl/show/report-tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/base/interner.h"
#include "common/base/text.h"
#include "ctl/cli/print.h"
#include "ctl/show/source-text.h"
#include "ctl/show/totals.h"

/* Of a share and its weight. */
#define CELL_COLUMNS 17
/* Of those, a share, and the gaps after both. */
#define TWO_CELLS_COLUMNS 30
#define COLUMNS_WITHOUT_TERMINAL 100
#define MAX_FILES_EXPLAINED 3

/* Between a name and what follows it, which gets a line of its own if the two would not fit. Names are never
 * cut, since they are what the next command takes. */
static void print_gap(const char *gap, int indent, size_t length) {
        struct winsize size;
        size_t columns = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0
                                 ? size.ws_col
                                 : COLUMNS_WITHOUT_TERMINAL;

        if ((size_t) indent + strlen(gap) + length <= columns)
                printf("%s", gap);
        else
                printf("\n%*s", indent + 2, "");
}

static void print_weight(const cJSON *result, double percent, int64_t weight) {
        printf("%6.1f%% %9s  ", percent, weight > 0 ? totals_format_weight(result, weight).text : "-");
}

static void print_share(const cJSON *result, const cJSON *row, const char *key) {
        int64_t weight = json_member_integer(row, key);
        print_weight(result, totals_percent(result, weight), weight);
}

static void print_line_of(const char *text) {
        print_text(text);
        printf("\n");
}

static void print_rest(int64_t count, const cJSON *shown, const char *noun) {
        int64_t rest = count - cJSON_GetArraySize(shown);
        if (rest > 0)
                printf("%*s  and %" PRId64 " more %s%s; -n 0 shows all\n", CELL_COLUMNS, "", rest, noun,
                       rest == 1 ? "" : "s");
}

void report_print_functions(const cJSON *result) {
        const cJSON *functions = json_member(result, "functions"), *function;

        printf("%*s  %*s  FUNCTION\n", CELL_COLUMNS, "EXCLUSIVE", CELL_COLUMNS, "INCLUSIVE");
        cJSON_ArrayForEach(function, functions) {
                print_share(result, function, "exclusive");
                print_share(result, function, "inclusive");
                print_line_of(json_member_text(function, "name"));
        }
        printf("\n");
}

void report_print_waits(const cJSON *result) {
        const cJSON *waits = json_member(result, "waits"), *rows = json_member(waits, "rows"), *row;

        printf("%*s  WHERE THE PROGRAM WAITED\n", CELL_COLUMNS, "BLOCKED");
        cJSON_ArrayForEach(row, rows) {
                const char *name = json_member_text(row, "name") ?: "", *cause = json_member_text(row, "in");

                print_share(result, row, "value");
                print_text(name);
                if (cause && streq(cause, "[runnable]"))
                        printf(", for a CPU");
                else if (cause) {
                        print_gap(", ", CELL_COLUMNS + 2, strlen(name) + strlen("in ") + strlen(cause));
                        printf("in ");
                        print_text(cause);
                }
                printf("\n");
        }
        print_rest(json_member_integer(waits, "count"), rows, "place");
        printf("\n");
}

void report_print_sites(const cJSON *result) {
        const cJSON *sites = json_member(result, "sites"), *rows = json_member(sites, "rows"), *row;

        printf("%*s  WHERE IN THE PROGRAM\n", CELL_COLUMNS, "TOTAL");
        cJSON_ArrayForEach(row, rows) {
                const char *name = json_member_text(row, "name") ?: "", *type = json_member_text(row, "in");

                print_share(result, row, "value");
                print_text(name);
                if (type) {
                        print_gap(": ", CELL_COLUMNS + 2, strlen(name) + strlen(type));
                        print_text(type);
                }
                printf("\n");
        }
        print_rest(json_member_integer(sites, "count"), rows, "place");
        printf("\n");
}

static void print_part_of(const cJSON *result, const cJSON *function, int64_t weight, const char *name) {
        int64_t whole = json_member_integer(function, "inclusive");

        print_weight(result, whole > 0 ? 100.0 * (double) weight / (double) whole : 0, weight);
        print_line_of(name);
}

static void print_neighbours(const cJSON *result, const cJSON *function, bool of_callers) {
        const cJSON *calls = json_member(function, "calls"), *call;
        int64_t inclusive = json_member_integer(function, "inclusive");
        int64_t own = of_callers ? 0 : json_member_integer(function, "exclusive");

        print_text(json_member_text(function, "name"));
        printf(": %.1f%% of the total, %s\n", totals_percent(result, inclusive),
               totals_format_weight(result, inclusive).text);
        printf("%*s  %s\n", CELL_COLUMNS, "OF THAT",
               of_callers                    ? "CALLED BY"
               : json_member(result, "time") ? "SPENT IN"
                                             : "IN");
        cJSON_ArrayForEach(call, calls) {
                int64_t weight = json_member_integer(call, "value");
                if (own > 0 && own >= weight)
                        print_part_of(result, function, TAKE_GENERIC(own, 0), "(itself)");
                print_part_of(result, function, weight, json_member_text(call, "name"));
        }
        if (own > 0)
                print_part_of(result, function, own, "(itself)");
        if (of_callers && cJSON_GetArraySize(calls) == 0)
                print_part_of(result, function, inclusive, "(nothing: stacks start here)");
        print_rest(json_member_integer(function, "callCount"), calls, of_callers ? "caller" : "callee");
        printf("\n");
}

static void print_all_neighbours(const cJSON *result, const char *key, bool of_callers) {
        const cJSON *table = json_member(result, key), *functions = json_member(table, "functions"),
                    *function;
        int64_t rest = json_member_integer(table, "count") - cJSON_GetArraySize(functions);

        cJSON_ArrayForEach(function, functions)
                print_neighbours(result, function, of_callers);
        if (rest > 0)
                printf("The glob matches %" PRId64 " more; -n 0 shows all.\n\n", rest);
}

void report_print_callers(const cJSON *result) {
        print_all_neighbours(result, "callers", true);
}

void report_print_callees(const cJSON *result) {
        print_all_neighbours(result, "callees", false);
}

typedef struct Twig {
        size_t parent; /* an index; the first twig stands above the roots */
        size_t depth, children, last_child;
        size_t indent_bytes; /* of what is drawn to the left of those below it */
} Twig;

static void link_twigs(const cJSON *nodes, Twig *twigs) {
        const cJSON *node;
        size_t index = 0;

        cJSON_ArrayForEach(node, nodes) {
                size_t parent = index++, depth = (size_t) json_member_integer(node, "depth");
                while (twigs[parent].depth > depth)
                        parent = twigs[parent].parent;
                twigs[index] = (Twig){ .parent = parent, .depth = twigs[parent].depth + 1 };
                twigs[parent].children++;
                twigs[parent].last_child = index;
        }
}

/* Only a branch indents, so a stack of any depth fits the terminal. */
int report_print_nodes(const cJSON *result, const cJSON *nodes, PrintCells print_cells) {
        const cJSON *node;
        _cleanup_free_ Twig *twigs = calloc((size_t) cJSON_GetArraySize(nodes) + 1, sizeof *twigs);
        _cleanup_(buffer_deinit) Buffer indent = { 0 };
        size_t index = 0;
        if (!twigs)
                return -ENOMEM;

        link_twigs(nodes, twigs);
        cJSON_ArrayForEach(node, nodes) {
                const Twig *parent = &twigs[twigs[++index].parent];
                bool is_branch = parent->children > 1, is_last = parent->last_child == index;

                print_cells(result, node);
                indent.size = parent->indent_bytes;
                printf("%s%s", buffer_text(&indent) ?: "", !is_branch ? "" : is_last ? "└ " : "├ ");
                print_line_of(json_member_text(node, "name"));

                buffer_append_text(&indent, !is_branch ? "" : is_last ? "  " : "│ ");
                twigs[index].indent_bytes = indent.size;
        }
        return buffer_status(&indent);
}

static void print_node_shares(const cJSON *result, const cJSON *node) {
        int64_t own = json_member_integer(node, "exclusive");

        print_share(result, node, "inclusive");
        if (own > 0)
                printf("%8.1f%%  ", totals_percent(result, own));
        else
                printf("%9s  ", "-");
}

int report_print_tree(const cJSON *result, bool of_callers) {
        const cJSON *tree = json_member(result, "tree"), *nodes = json_member(tree, "nodes");

        printf("%*s  %9s  FUNCTION, WITH %s BELOW IT\n", CELL_COLUMNS, "INCLUSIVE", "EXCLUSIVE",
               of_callers ? "ITS CALLERS" : "WHAT IT CALLS");
        int r = report_print_nodes(result, nodes, print_node_shares);
        print_rest(json_member_integer(tree, "count"), nodes, "smaller call");
        printf("\n");
        return r;
}

static void print_name_and_place(const cJSON *row) {
        const char *name = json_member_text(row, "name") ?: "";
        int64_t line = json_member_integer(row, "line");
        const char *file = json_member_text(row, "file") ?: line > 0 ? "?" : "(no line)";
        char number[24] = "";

        if (line > 0)
                (void) snprintf(number, sizeof number, ":%" PRId64, line);
        print_text(name);
        print_gap("  ", TWO_CELLS_COLUMNS, strlen(name) + strlen(file) + strlen(number));
        print_text(file);
        printf("%s\n", number);
}

static void explain_missing_source(const cJSON *rows) {
        _cleanup_(interner_deinit) Interner files = { 0 };
        const cJSON *row;
        uint32_t id;

        cJSON_ArrayForEach(row, rows) {
                const char *problem = json_member_text(row, "sourceProblem"),
                           *file = json_member_text(row, "file");
                if (!problem || interner_put(&files, file, strlen(file), &id) <= 0 ||
                    id >= MAX_FILES_EXPLAINED)
                        continue;
                print_label("No source");
                print_text(path_basename(file));
                printf(": %s\n", source_text_explain(problem));
        }
        if (interner_count(&files) > MAX_FILES_EXPLAINED) {
                print_label("No source");
                printf("%zu more; --json tells why\n", interner_count(&files) - MAX_FILES_EXPLAINED);
        }
}

void report_print_lines(const cJSON *result) {
        const cJSON *lines = json_member(result, "lines"), *rows = json_member(lines, "rows"), *row;
        bool has_lines = false;

        printf("%*s  %9s  FUNCTION AND LINE\n", CELL_COLUMNS, "EXCLUSIVE", "INCLUSIVE");
        cJSON_ArrayForEach(row, rows) {
                print_share(result, row, "exclusive");
                printf("%8.1f%%  ", totals_percent(result, json_member_integer(row, "inclusive")));
                print_name_and_place(row);
                if (json_member_text(row, "source")) {
                        printf("%*s│ ", TWO_CELLS_COLUMNS, "");
                        print_line_of(json_member_text(row, "source"));
                }
                has_lines |= json_member_integer(row, "line") > 0;
        }
        print_rest(json_member_integer(lines, "count"), rows, "line");
        printf("\n");

        explain_missing_source(rows);
        if (!has_lines) {
                print_label("Hint");
                printf("these frames have no lines; read the recording itself if this is a profile made from "
                       "it, build with -g, or give debug files with --symbols\n");
        }
}
