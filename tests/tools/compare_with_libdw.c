/* Unwinds the stacks that tests/workloads/snapshots.c took, both with our unwinder and with libdw, and prints
 * counts as JSON. The arguments are the folder, and the root of an emulated program's libraries. */

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/io.h"
#include "common/unwind/frame-rule.h"
#include "common/unwind/frame.h"
#include "common/unwind/walk.h"
#include "tests/workloads/snapshot.h"

#define MAX_FRAMES 2048
#define MAX_MODULES 64
#define MAX_ENTRY_CODE_BYTES 64
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

#define CHECK(condition) \
        ((condition) ? (void) 0 : ((void) fprintf(stderr, "failed: %s\n", #condition), exit(EXIT_FAILURE)))

typedef struct Comparison {
        Dwfl *dwfl;
        CodeRegion regions[MAX_MODULES];
        size_t region_count;
        uint64_t entry; /* of the program, which is the first module */
        UserContext context;
        uint64_t expected[MAX_FRAMES];
        size_t expected_count;
        bool is_guess, is_signed; /* the current stack */
} Comparison;

static int find_code(const void *userdata, uint64_t address, CodeRegion *ret) {
        const Comparison *comparison = userdata;

        FOREACH_ARRAY(region, comparison->regions, comparison->region_count)
                if (address >= region->start && address < region->end) {
                        *ret = *region;
                        return 0;
                }
        return -ENOENT;
}

static void add_module(Comparison *comparison, const char *root, const char *name, uint64_t bias) {
        _cleanup_free_ char *rooted = NULL;
        CHECK(asprintf(&rooted, "%s/%s", root, name) > 0);
        const char *path = access(rooted, R_OK) == 0 ? rooted : name;
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        UnwindTable *table;

        CHECK(elf_file_open(fd, &file) >= 0 && unwind_table_build(file, NULL, NULL, &table) >= 0);
        CHECK(file->layout.code_count == 1 && comparison->region_count < MAX_MODULES);
        comparison->entry = comparison->entry ?: bias + file->header.e_entry;
        uint64_t start = bias + file->layout.code[0].address;
        comparison->regions[comparison->region_count++] = (CodeRegion){
                .start = start, .end = start + file->layout.code[0].size, .table = table, .bias = bias
        };
        comparison->context.architecture =
                file->header.e_machine == EM_AARCH64 ? ARCHITECTURE_AARCH64 : ARCHITECTURE_X86_64;
        CHECK(dwfl_report_elf(comparison->dwfl, name, path, -1, bias, true));
}

static pid_t next_thread(Dwfl *dwfl, void *comparison, void **thread) {
        pid_t id = !*thread;

        *thread = comparison;
        return id;
}

/* Debian's libdw does not strip signatures. */
static uint64_t strip(Comparison *comparison, uint64_t word) {
        CodeRegion region;

        if (word <= ADDRESS_MASK || find_code(comparison, word & ADDRESS_MASK, &region) < 0)
                return word;
        comparison->is_signed = true;
        return word & ADDRESS_MASK;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *ret, void *userdata) {
        Comparison *comparison = userdata;

        if (!user_context_read(&comparison->context, address, ret))
                return false;
        *ret = strip(comparison, *ret);
        return true;
}

static bool set_registers(Dwfl_Thread *thread, void *userdata) {
        Comparison *comparison = userdata;
        Abi abi = abi_of(comparison->context.architecture);
        Dwarf_Word registers[MAX_REGISTERS];

        for (size_t i = 0; i < MAX_REGISTERS; i++)
                registers[i] = strip(comparison, comparison->context.registers[i]);
        dwfl_thread_state_register_pc(thread, registers[abi.pc]);
        return dwfl_thread_state_registers(thread, 0, MIN(abi.register_count, AARCH64_PC), registers);
}

static bool has_rules(Dwfl *dwfl, uint64_t address) {
        Dwarf_Addr bias;
        Dwarf_CFI *cfi = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl, address), &bias);
        _cleanup_free_ Dwarf_Frame *frame = NULL;

        if (cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0)
                return true;
        cfi = dwfl_module_dwarf_cfi(dwfl_addrmodule(dwfl, address), &bias);
        return cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0;
}

static int add_expected(Dwfl_Frame *frame, void *userdata) {
        Comparison *comparison = userdata;
        Dwarf_Addr pc;
        bool is_exact;

        if (comparison->expected_count == MAX_FRAMES || !dwfl_frame_pc(frame, &pc, &is_exact))
                return DWARF_CB_ABORT;
        comparison->expected[comparison->expected_count++] = pc - !is_exact;
        comparison->is_guess |= !has_rules(comparison->dwfl, pc - !is_exact);
        return DWARF_CB_OK;
}

static bool is_entry(const Comparison *comparison, uint64_t address) {
        return address - comparison->entry < MAX_ENTRY_CODE_BYTES;
}

static void print_frames(Dwfl *dwfl, const char *title, const uint64_t *frames, size_t count) {
        (void) fprintf(stderr, "%s:", title);
        FOREACH_ARRAY(frame, frames, MIN(count, (size_t) 12))
                (void) fprintf(stderr, " %s@%" PRIx64,
                               dwfl_module_addrname(dwfl_addrmodule(dwfl, *frame), *frame) ?: "?", *frame);
        (void) fprintf(stderr, " (%zu)\n", count);
}

static void compare(Comparison *comparison, Cursor snapshots) {
        static CapturedFrame captured[MAX_FRAMES];
        static uint64_t frames[MAX_FRAMES];
        _cleanup_(id_map_deinit) IdMap leaves = { 0 };
        size_t stacks = 0, whole = 0, compared = 0, agreed = 0, signed_stacks = 0, frame_count = 0;
        int64_t walk_ns = 0;

        for (; cursor_remaining(&snapshots) > 0; stacks++) {
                Snapshot snapshot;
                cursor_copy(&snapshots, &snapshot, sizeof snapshot);
                Bytes bytes = cursor_bytes(&snapshots, snapshot.stack_bytes);
                CHECK(!snapshots.failed);
                memcpy(comparison->context.registers, snapshot.registers, sizeof snapshot.registers);
                comparison->context.stacks[0] = (StackCopy){ .address = snapshot.stack_address,
                                                             .data = bytes.data,
                                                             .size = (uint32_t) bytes.size };

                UserStack ours = { .frames = captured, .capacity = MAX_FRAMES };
                int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
                CHECK(walk_user_stack(&comparison->context, false,
                                      &(CodeFinder){ .find = find_code, .userdata = comparison },
                                      &ours) == 0);
                walk_ns += clock_now_ns(CLOCK_MONOTONIC) - start_ns;
                for (size_t i = 0; i < ours.count; i++)
                        frames[i] = captured[i].id;

                comparison->expected_count = 0;
                comparison->is_guess = comparison->is_signed = false;
                /* Debian's libdw gives up where rbx is needed and no callee has saved it. */
                (void) dwfl_getthread_frames(comparison->dwfl, 1, add_expected, comparison);
                comparison->is_guess |=
                        !is_entry(comparison, comparison->expected[comparison->expected_count - 1]);
                bool agrees = ours.count == comparison->expected_count &&
                              memcmp(frames, comparison->expected, ours.count * sizeof *frames) == 0;
                if (!ours.whole || (!agrees && !comparison->is_guess)) {
                        print_frames(comparison->dwfl, "ours", frames, ours.count);
                        print_frames(comparison->dwfl, "libdw", comparison->expected,
                                     comparison->expected_count);
                }

                CHECK(id_map_put_number(&leaves, frames[0], true) >= 0);
                frame_count += ours.count;
                whole += ours.whole;
                compared += !comparison->is_guess;
                agreed += !comparison->is_guess && agrees;
                signed_stacks += comparison->is_signed;
        }
        printf("{\"stacks\":%zu,\"whole\":%zu,\"compared\":%zu,\"agreed\":%zu,\"signed\":%zu,\"leaves\":%zu,"
               "\"frames\":%zu,\"walkNs\":%" PRIi64 "}\n",
               stacks, whole, compared, agreed, signed_stacks, leaves.count, frame_count, walk_ns);
}

static int find_no_debug_file(Dwfl_Module *module, void **userdata, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word checksum, char **ret_path) {
        return -1;
}

int main(int argc, char **argv) {
        static const Dwfl_Callbacks files = { .find_debuginfo = find_no_debug_file };
        static const Dwfl_Thread_Callbacks thread = { .next_thread = next_thread,
                                                      .memory_read = read_memory,
                                                      .set_initial_registers = set_registers };
        static Comparison comparison;
        _cleanup_free_ char *modules = NULL;
        _cleanup_(buffer_deinit) Buffer stacks = { 0 };

        CHECK(argc == 3 && chdir(argv[1]) == 0);
        CHECK(read_text_file(AT_FDCWD, "modules", MIB, &modules) >= 0);
        CHECK(read_all(open("stacks", O_RDONLY | O_CLOEXEC), GIB, &stacks) >= 0);

        comparison.dwfl = dwfl_begin(&files);
        for (char *rest = modules, *line; (line = strsep(&rest, "\n")) && *line;) {
                uint64_t bias = strtoull(line, &line, 16);
                add_module(&comparison, argv[2], line + 1, bias);
        }
        CHECK(dwfl_report_end(comparison.dwfl, NULL, NULL) == 0);
        CHECK(dwfl_attach_state(comparison.dwfl, NULL, 1, &thread, &comparison));

        compare(&comparison, cursor_make(stacks.data, stacks.size, 0));
        return EXIT_SUCCESS;
}
