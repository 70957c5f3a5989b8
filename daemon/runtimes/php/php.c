/* PHP, whose frames bpf/php.h captures. */
#include "daemon/runtimes/php/binary.h"
#include "daemon/runtimes/php/jit.h"
#include "daemon/runtimes/php/names.h"

static bool suggests(const char *file_name) {
        return startswith(file_name, "php") || startswith(file_name, "libphp") ||
               startswith(file_name, "lsphp");
}

/* Only the loop's own register says which instruction it runs, and compiled code does not keep that. */
static bool runs_op(const Weave *weave, uint64_t op) {
        FOREACH_ARRAY(native, weave->natives, weave->native_count)
                if (is_in_loop(weave->facts, native))
                        return !native->is_generated && native->noted == op;
        return false;
}

static bool weave(Weave *weave) {
        for (size_t i = 0; i < weave->frame_count && weave->frames[i].flags & PHP_FRAME_MAY_BE_STALE; i++) {
                struct interpreter_frame *frame = &weave->frames[i];
                if (runs_op(weave, frame->anchor))
                        continue;
                frame->offset = 0;
                if (frame->flags & PHP_FRAME_IS_FRAMELESS)
                        frame->flags |= FRAME_IS_HIDDEN;
        }
        return weave_by_entries(weave);
}

static const Interpreter php = {
        .kind = INTERPRETER_PHP,
        .binary = { .detect = php_binary_detect, .add_rules = php_binary_add_rules },
        .name = php_name,
        .line = php_line,
        .weave = weave,
        .find_rule = php_jit_find_rule,
};

const Runtime php_runtime = { .name = "PHP", .suggests = suggests, INTERPRETER_MEMBERS(php) };
