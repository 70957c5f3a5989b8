#include "daemon/runtimes/hotspot/jvm.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/runtimes/hotspot/blobs.h"
#include "daemon/runtimes/hotspot/methods.h"

Jvm *jvm_new(MemoryReader *read, uint32_t tid, const JvmFacts *facts, uint64_t bias) {
        Jvm *jvm = malloc(sizeof *jvm);
        if (jvm)
                *jvm = (Jvm){ .memory = { .read = read, .clock_ns = clock_now_ns, .tid = tid, .round = 2 },
                              .facts = *facts,
                              .bias = bias,
                              .layout_status = facts->is_x86_64 ? -EAGAIN : -ENOTSUP };
        return jvm;
}

void jvm_forget(Jvm *jvm) {
        ARRAY_FOREACH(slot, &jvm->blobs)
                blob_free(jvm, slot->blob);
        ID_MAP_FOREACH(entry, &jvm->methods)
                free(entry->pointer);
        ARRAY_DEINIT(&jvm->blobs);
        ARRAY_DEINIT(&jvm->interpreter);
        ARRAY_DEINIT(&jvm->stubs);
        jvm->stub_list_head = 0;
        id_map_deinit(&jvm->methods);
        interner_deinit(&jvm->functions);
        interner_deinit(&jvm->locations);
        memory_forget(&jvm->memory);
        jvm->allocated_bytes = 0;
}

void jvm_free(Jvm *jvm) {
        if (jvm)
                jvm_forget(jvm);
        free(jvm);
}

static size_t interner_bytes(const Interner *interner) {
        return interner->bytes.capacity + interner->keys.capacity * sizeof(InternerKey) +
               interner->slot_count * sizeof *interner->slots;
}

size_t jvm_held_bytes(const Jvm *jvm) {
        return sizeof *jvm + jvm->allocated_bytes + memory_held_bytes(&jvm->memory) +
               jvm->blobs.capacity * sizeof(BlobSlot) + jvm->interpreter.capacity * sizeof(InterpreterState) +
               jvm->stubs.capacity * sizeof(StubName) + jvm->methods.capacity * sizeof(IdMapEntry) +
               interner_bytes(&jvm->functions) + interner_bytes(&jvm->locations);
}

/* The JVM has its arguments joined by spaces, so a path that has one is cut short, and is no label. */
static const char *find_label(char *command) {
        char *word = strsep(&command, " ");

        if (startswith(word, "jdk.compiler/com.sun.tools.javac.launcher.") && command) {
                word = strsep(&command, " ");
                return endswith(word, ".java") ? path_basename(word) : "";
        }
        if (endswith(word, ".jar") || endswith(word, ".war"))
                return path_basename(word);

        const char *name = path_basename(word); /* after a module */
        if (!strchr(name, '.') && command && (strstr(command, ".jar") || strstr(command, ".war")))
                return "";
        return name == word || (strchr(name, '.') && strchr(word, '/') + 1 == name && word[0] != '/') ? name
                                                                                                      : "";
}

bool jvm_read_label(Jvm *jvm, char *to, size_t size) {
        char command[PATH_MAX];
        bool is_read = memory_read_text(&jvm->memory, memory_read_field(&jvm->memory, 0, jvm->layout.command),
                                        command, sizeof command);

        (void) snprintf(to, size, "%s", is_read ? find_label(command) : "");
        explicit_bzero(command, sizeof command);
        return to[0];
}
