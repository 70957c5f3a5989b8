#include "convert/write/reports/quality.h"

#include "common/base/text.h"
#include "common/nettrace/universal.h"
#include "convert/write/base/frames.h"

#define MAX_MODULES 10

/* Counts are of samples, and of frames in samples. */
typedef struct Module {
        const char *name;
        uint64_t unnamed_frames, unnamed_leaves, cut_stacks;
        uint64_t cut_by_cause[TRUNCATION_CAUSE_COUNT];
        uint32_t advised_mapping; /* any of its mappings */
} Module;

typedef struct Quality {
        const Catalog *catalog;
        uint64_t stacks, whole_stacks, frames, named_frames;
        bool cuts_are_marked; /* only our own recorder marks every stack that it could not follow */
        ARRAY(Module) modules;
        IdMap module_by_key; /* its path and its metadata → index + 1 */
} Quality;

static const char *const truncation_advice[TRUNCATION_CAUSE_COUNT] = {
        [TRUNCATED_NO_UNWIND_RULES] =
                "it has no unwind tables there, and no frame pointers: install its debug file, which has "
                ".debug_frame, or build it with -fasynchronous-unwind-tables",
        [TRUNCATED_NO_FRAME_POINTER] = "its compiled code keeps no frame pointer",
        [TRUNCATED_TOO_DEEP] =
                "the stacks are deeper than the part that is copied. In C, C++ and Rust, frame pointers let "
                "them be followed further",
        [TRUNCATED_STACK_NOT_COPIED] =
                "part of the stack could not be copied: it was swapped out, never touched, or another "
                "stack. The BPF back end copies more than the perf one",
        [TRUNCATED_FILE_NOT_READ] =
                "its file could not be opened, or was not read in time: run nettraced as root, check the "
                "file system that holds it, and see in `tracectl status` whether MaxCPU is short",
        [TRUNCATED_CALLER_IN_DOUBT] =
                "it has no unwind tables there, and its frame pointers may skip a caller",
        [TRUNCATED_NO_INTERPRETER_FRAMES] =
                "its interpreter's frames could not be read: it had only just started, was changing them at "
                "that moment, or had freed a function before that was named",
};

/* Where it differs for a perf.data. */
static const char *const perf_record_advice[TRUNCATION_CAUSE_COUNT] = {
        [TRUNCATED_TOO_DEEP] =
                "the stacks are deeper than what perf took: use `--call-graph dwarf,65528`, or with "
                "frame pointers raise the sysctl kernel.perf_event_max_stack",
        [TRUNCATED_STACK_NOT_COPIED] =
                "perf could not copy part of the stack: it was swapped out, never touched, or another stack",
        [TRUNCATED_FILE_NOT_READ] =
                "its file is not on this host as it was recorded: add that build with `perf "
                "buildid-cache --add FILE`",
};

static void quality_deinit(Quality *quality) {
        ARRAY_DEINIT(&quality->modules);
        id_map_deinit(&quality->module_by_key);
}

/* All runtimes' code is [anon], and what helps one is of no use to another. */
static Module *module_of(Quality *quality, const Location *location) {
        const Mapping *mapping = catalog_mapping(quality->catalog, location->mapping);
        uint64_t key = (uint64_t) mapping->metadata << 32 | mapping->file_name;
        uint64_t number = id_map_get_number(&quality->module_by_key, key);

        if (number == 0) {
                const char *name = path_basename(catalog_text(quality->catalog, mapping->file_name));
                number = quality->modules.count + 1;
                if (ARRAY_APPEND(&quality->modules,
                                 (Module){ *name ? name : "?", .advised_mapping = location->mapping }) < 0 ||
                    id_map_put_number(&quality->module_by_key, key, number) < 0)
                        return NULL;
        }
        return &quality->modules.items[number - 1];
}

static bool is_to_blame(const char *metadata, TruncationCause cause) {
        bool is_elf = strstr(metadata, "\"ELF\"");

        return strstr(metadata, "\"" METADATA_KEY_STACKS_ADVICE "\"") && !strstr(metadata, "\"PE\"") &&
               is_elf == (cause == TRUNCATED_NO_INTERPRETER_FRAMES);
}

/* Where the walk had to stop. If it went on, the innermost code that no file describes, or the interpreter
 * that tells why its frames are missing. */
static const Location *find_culprit(const Catalog *catalog, Stack stack) {
        bool went_on =
                stack.cause == TRUNCATED_CALLER_IN_DOUBT || stack.cause == TRUNCATED_NO_INTERPRETER_FRAMES;

        FOREACH_ARRAY(id, stack.locations, went_on ? stack.depth : 0) {
                const Location *location = catalog_location(catalog, *id);
                if (is_to_blame(catalog_text(catalog, catalog_mapping(catalog, location->mapping)->metadata),
                                stack.cause))
                        return location;
        }
        return catalog_location(catalog, stack.locations[stack.depth - 1]);
}

static int count_cut(Quality *quality, Stack stack, uint64_t samples) {
        Module *module = module_of(quality, find_culprit(quality->catalog, stack));
        if (!module)
                return -ENOMEM;

        module->cut_stacks += samples;
        if (stack.cause < TRUNCATION_CAUSE_COUNT)
                module->cut_by_cause[stack.cause] += samples;
        return 0;
}

static int count_frame(Quality *quality, const Location *location, bool is_leaf, uint64_t samples) {
        quality->frames += samples;
        if (catalog_symbol(quality->catalog, location->symbol)->name != CATALOG_NONE) {
                quality->named_frames += samples;
                return 0;
        }

        Module *module = module_of(quality, location);
        if (!module)
                return -ENOMEM;
        module->unnamed_frames += samples;
        module->unnamed_leaves += is_leaf ? samples : 0;
        return 0;
}

static int count_row(Quality *quality, const TallyRow *row) {
        const Catalog *catalog = quality->catalog;
        Stack stack = catalog_stack(catalog, row->stack);
        uint64_t samples = row->weight.samples;

        quality->stacks += samples;
        if (stack.depth > 0 && location_time_leaf(catalog, stack.locations[0])) {
                stack.locations++;
                stack.depth--;
        }
        if (stack.end == STACK_CUT ? stack.cause == TRUNCATED_CAUSE_UNKNOWN
                                   : stack.end == STACK_END_UNKNOWN && stack.depth > 0)
                quality->cuts_are_marked = false;
        if (stack.depth == 0)
                return 0;

        if (stack.end != STACK_CUT)
                quality->whole_stacks += samples;
        else if (count_cut(quality, stack, samples) < 0)
                return -ENOMEM;

        FOREACH_ARRAY(location, stack.locations, stack.depth)
                if (count_frame(quality, catalog_location(catalog, *location), location == stack.locations,
                                samples) < 0)
                        return -ENOMEM;
        return 0;
}

/* The shares of stacks that it cuts or ends with no name, and of frames that it leaves unnamed. */
static double harm(const Quality *quality, const Module *module) {
        return (double) (module->cut_stacks + module->unnamed_leaves) / (double) MAX(quality->stacks, 1) +
               (double) module->unnamed_frames / (double) MAX(quality->frames, 1);
}

static int compare_harm(const void *a, const void *b, void *quality) {
        double x = harm(quality, a), y = harm(quality, b);
        return x != y ? CMP(y, x) : strcmp(((const Module *) a)->name, ((const Module *) b)->name);
}

static const char *stacks_advice(const Catalog *catalog, const Module *module, const cJSON *metadata) {
        size_t worst = 0;

        for (size_t cause = 0; cause < TRUNCATION_CAUSE_COUNT; cause++)
                if (module->cut_by_cause[cause] > module->cut_by_cause[worst])
                        worst = cause;
        if (module->cut_by_cause[worst] == 0)
                return NULL;
        if (perf_record_advice[worst] &&
            streq(catalog_text(catalog, catalog->recording.backend), BACKEND_PERF_RECORD))
                return perf_record_advice[worst];
        if (worst == TRUNCATED_NO_FRAME_POINTER || worst == TRUNCATED_CALLER_IN_DOUBT ||
            worst == TRUNCATED_NO_INTERPRETER_FRAMES)
                return json_member_text(metadata, METADATA_KEY_STACKS_ADVICE) ?: truncation_advice[worst];
        return truncation_advice[worst];
}

static bool add_module(const Catalog *catalog, const Module *module, cJSON *list) {
        const Mapping *mapping = catalog_mapping(catalog, module->advised_mapping);
        _cleanup_json_ cJSON *metadata = cJSON_Parse(catalog_text(catalog, mapping->metadata));
        cJSON *item = cJSON_CreateObject();

        return json_add(list, NULL, item) && json_add_text(item, "name", module->name) &&
               json_add_integer(item, "unnamedFrames", (int64_t) module->unnamed_frames) &&
               json_add_integer(item, "unnamedLeaves", (int64_t) module->unnamed_leaves) &&
               json_add_text(item, "namesAdvice", json_member_text(metadata, METADATA_KEY_ADVICE)) &&
               json_add_integer(item, "cutStacks", (int64_t) module->cut_stacks) &&
               json_add_text(item, "stacksAdvice", stacks_advice(catalog, module, metadata));
}

int quality_to_json(const Catalog *catalog, const Tally *tally, uint64_t lost_samples, cJSON *result) {
        _cleanup_(quality_deinit)
                Quality quality = { catalog, .stacks = lost_samples,
                                    .cuts_are_marked = catalog->recording.backend != CATALOG_NONE };

        ARRAY_FOREACH(row, &tally->rows)
                if (count_row(&quality, row) < 0)
                        return -ENOMEM;
        if (quality.modules.count > 1)
                qsort_r(quality.modules.items, quality.modules.count, sizeof(Module), compare_harm, &quality);

        cJSON *object = cJSON_AddObjectToObject(result, "quality"), *list = NULL;
        bool built = json_add_integer(object, "stacks", (int64_t) quality.stacks) &&
                     (quality.cuts_are_marked
                              ? json_add_integer(object, "wholeStacks", (int64_t) quality.whole_stacks)
                              : json_add(object, "wholeStacks", cJSON_CreateNull())) &&
                     json_add_integer(object, "frames", (int64_t) quality.frames) &&
                     json_add_integer(object, "namedFrames", (int64_t) quality.named_frames) &&
                     (list = cJSON_AddArrayToObject(object, "modules"));
        FOREACH_ARRAY(module, quality.modules.items, MIN(quality.modules.count, (size_t) MAX_MODULES))
                built = built && add_module(catalog, module, list);
        return built ? 0 : -ENOMEM;
}
