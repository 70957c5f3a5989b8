#include "daemon/symbols/binary.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/elf/demangle.h"
#include "common/elf/elf-symbols.h"

/* Real names take a few microseconds each. A file whose names run this far over keeps them mangled. */
#define DEMANGLING_ALLOWANCE_NS (100 * NS_PER_US)
#define MAX_DEMANGLING_DEBT_NS (200 * NS_PER_MS)

Binary *binary_new_bare(const ElfFile *file) {
        Binary *binary = calloc(1, sizeof *binary);
        if (binary) {
                binary->references = 1;
                memcpy(&binary->layout, &file->layout, sizeof binary->layout);
        }
        return binary;
}

int binary_gather(ElfFile *file, ElfFile *debug_file, FileReaders readers, Binary **ret) {
        _cleanup_(binary_unrefp) Binary *binary = binary_new_bare(file);
        if (!binary)
                return -ENOMEM;

        int r = readers.files ? readers.files->read_precompiled(file->fd, file, &binary->precompiled) : 0;
        if (r < 0)
                return r;
        r = elf_symbols_add(file, debug_file, &binary->symbols);
        if (r < 0)
                return r;
        binary->stripped = r == 0;
        binary->damaged = file->damaged;
        binary->runtime = readers.detect ? readers.detect(file, &binary->runtime_facts) : NULL;
        if (binary->runtime_facts.failed)
                return -ENOMEM;

        const uint64_t parts[] = {
                hash_bytes(&binary->layout, sizeof binary->layout, hash_seed()),
                symbol_table_digest(&binary->symbols, hash_seed()),
                unwind_table_digest(file, debug_file, hash_seed()),
                binary->precompiled.digest,
                (uintptr_t) binary->runtime,
                hash_bytes(binary->runtime_facts.data, binary->runtime_facts.size, hash_seed()),
                binary->stripped,
                binary->damaged,
        };
        binary->digest = hash_bytes(parts, sizeof parts, hash_seed());
        *ret = TAKE_PTR(binary);
        return 0;
}

int binary_build(Binary *binary, ElfFile *file, ElfFile *debug_file) {
        symbol_table_finish(&binary->symbols);
        if (packed_names_take(&binary->packed_names, &binary->symbols) < 0)
                return -ENOMEM;

        /* Without rules there are still names. */
        return unwind_table_build(file, debug_file, binary->runtime, &binary->unwind) == -ENOMEM ? -ENOMEM
                                                                                                 : 0;
}

int binary_load(int fd, Binary **ret) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(binary_unrefp) Binary *binary = NULL;

        int r = elf_file_open(fd, &file);
        if (r < 0)
                return r;
        r = binary_gather(file, NULL, (FileReaders){ 0 }, &binary);
        if (r < 0)
                return r;
        r = binary_build(binary, file, NULL);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(binary);
        return 0;
}

int binary_load_image(int fd, const RuntimeFiles *files, Binary **ret) {
        _cleanup_(binary_unrefp) Binary *binary = calloc(1, sizeof *binary);
        if (!binary)
                return -ENOMEM;

        binary->references = 1;
        int r = files->read_precompiled(fd, NULL, &binary->precompiled);
        if (r < 0)
                return r;
        if (binary->precompiled.methods.count == 0)
                return -ENOEXEC;
        binary->digest = binary->precompiled.digest;
        *ret = TAKE_PTR(binary);
        return 0;
}

Binary *binary_ref(Binary *binary) {
        binary->references++;
        return binary;
}

void binary_unref(Binary *binary) {
        if (!binary || --binary->references > 0)
                return;
        symbol_table_deinit(&binary->symbols);
        packed_names_deinit(&binary->packed_names);
        unwind_table_free(binary->unwind);
        precompiled_deinit(&binary->precompiled);
        buffer_deinit(&binary->runtime_facts);
        free(binary);
}

static const char *demangle_within_allowance(const Binary *binary, const char *name, Buffer *scratch) {
        if (!name_is_mangled(name) || binary->demangling_debt_ns > MAX_DEMANGLING_DEBT_NS)
                return name;

        int64_t debt_ns = binary->demangling_debt_ns - DEMANGLING_ALLOWANCE_NS;
        debt_ns -= clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        name = demangle(name, scratch);
        debt_ns += clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        ((Binary *) binary)->demangling_debt_ns = MAX(debt_ns, 0);
        return name;
}

const char *binary_symbol_name(const Binary *binary, const CodeSymbol *symbol, Buffer *scratch) {
        if (packed_names_are_empty(&binary->packed_names))
                return demangle_within_allowance(binary, symbol_table_name(&binary->symbols, symbol),
                                                 scratch);

        NameBlock room;
        const char *unpacked = packed_names_get(&binary->packed_names, symbol, &room);
        const char *name = demangle_within_allowance(binary, unpacked, scratch);
        if (name != unpacked)
                return name;

        buffer_clear(scratch);
        buffer_append_text(scratch, name);
        return buffer_text(scratch) ?: "";
}

size_t binary_memory_bytes(const Binary *binary) {
        return sizeof *binary + symbol_table_memory_bytes(&binary->symbols) +
               packed_names_memory_bytes(&binary->packed_names) + unwind_table_memory_bytes(binary->unwind) +
               precompiled_memory_bytes(&binary->precompiled) + binary->runtime_facts.capacity;
}
