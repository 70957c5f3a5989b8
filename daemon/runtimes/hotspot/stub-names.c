#include "daemon/runtimes/hotspot/stub-names.h"

#define MAX_STUBS 2048
#define MAX_VARIABLES_BYTES (4 * MIB)
#define MAX_CANDIDATES 8192
#define LOWEST_HEAP_ADDRESS (UINT64_C(1) << 22)
#define USER_ADDRESS_END (UINT64_C(1) << 47)

/* The JVM's StubCodeDesc. Its tables have neither this nor the variable that leads to the list. */
typedef struct Description {
        uint64_t next, group, name, start, end;
} Description;

static bool is_in_library(const Jvm *jvm, uint64_t address) {
        return address - jvm->bias < jvm->facts.data_end;
}

static bool read_description(Jvm *jvm, uint64_t address, Description *ret) {
        return memory_read(&jvm->memory, address, ret, sizeof *ret) && is_in_library(jvm, ret->group) &&
               ret->start <= ret->end && layout_find_heap(&jvm->layout, ret->start) &&
               layout_find_heap(&jvm->layout, ret->end);
}

/* Of the library's variables, one points at such a thing. Returns its address, or 0. */
static uint64_t find_list(Jvm *jvm) {
        uint64_t start = (jvm->bias + jvm->facts.data_start) & ~(sizeof start - 1);
        size_t size = MIN(jvm->facts.data_end - jvm->facts.data_start, MAX_VARIABLES_BYTES), tries = 0;
        _cleanup_free_ uint64_t *words = malloc(size + 1);
        Description first, second;

        if (!words || !memory_read(&jvm->memory, start, words, size))
                return 0;
        for (size_t i = 0; i < size / sizeof *words && tries < MAX_CANDIDATES; i++) {
                uint64_t word = words[i];
                if (word % sizeof word != 0 || word < LOWEST_HEAP_ADDRESS || word >= USER_ADDRESS_END ||
                    is_in_library(jvm, word) || layout_find_heap(&jvm->layout, word) ||
                    (i > 0 && word == words[i - 1]))
                        continue;
                tries++;
                if (read_description(jvm, word, &first) && is_in_library(jvm, first.name) &&
                    read_description(jvm, first.next, &second))
                        return start + i * sizeof word;
        }
        return 0;
}

static int compare_stubs(const void *a, const void *b) {
        return CMP(((const StubName *) a)->start, ((const StubName *) b)->start);
}

/* It grows at its head. */
static void read_list(Jvm *jvm) {
        if (jvm->stub_list == 0) {
                jvm->stub_list = find_list(jvm);
                if (jvm->stub_list == 0 && !jvm->memory.missed)
                        jvm->stub_list = 1; /* which can't be read */
        }

        uint64_t head = memory_read_field(&jvm->memory, jvm->stub_list, (Field){ 0, sizeof head });
        if (head == 0 || head == jvm->stub_list_head)
                return;

        jvm->stubs.count = 0;
        for (Description each = { .next = head };
             jvm->stubs.count < MAX_STUBS && read_description(jvm, each.next, &each);)
                if (ARRAY_APPEND(&jvm->stubs, (StubName){ each.start, each.end, each.name }) < 0)
                        break;
        ARRAY_SORT(&jvm->stubs, compare_stubs);
        jvm->stub_list_head = jvm->memory.missed ? 0 : head;
}

static bool read_name(Jvm *jvm, uint64_t address, char *to, size_t size) {
        size_t below = ARRAY_COUNT_AT_OR_BELOW(&jvm->stubs, address);

        while (below > 0 && jvm->stubs.items[below - 1].start == jvm->stubs.items[below - 1].end)
                below--;
        return below > 0 && address < jvm->stubs.items[below - 1].end &&
               memory_read_text(&jvm->memory, jvm->stubs.items[below - 1].name, to, size) && to[0];
}

uint32_t stub_locate(Jvm *jvm, const Blob *blob, uint64_t address) {
        char name[MAX_STUB_NAME_BYTES];

        if (!startswith(blob->name, "StubRoutines"))
                return location_of_stub(jvm, blob->name);
        read_list(jvm);
        return location_of_stub(jvm, read_name(jvm, address, name, sizeof name) ? name : "StubRoutines");
}
