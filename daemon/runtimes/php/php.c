/* PHP, whose frames bpf/php.h captures. */
#include "daemon/runtimes/php/binary.h"
#include "daemon/runtimes/php/jit.h"
#include "daemon/runtimes/php/names.h"

/* More than that means a chain of frames that has lost some. */
#define MAX_LEAVING_LOOPS 4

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

/* A function is unlinked before its variables are freed. So while a destructor runs, calls of the loop may be
 * left that have no frame. weave_by_entries() allows for one. */
static bool weave_past_leaving_loops(Weave *weave) {
        Weave rest = *weave;

        for (int passed = 1; !weave_by_entries(&rest); passed++) {
                if (passed == MAX_LEAVING_LOOPS)
                        return false;
                for (bool was_loop = false; !was_loop && rest.native_count > 0; rest.native_count--)
                        was_loop = is_in_loop(rest.facts, rest.natives++);
        }
        FOREACH_ARRAY(place, weave->places, weave->frame_count)
                *place += (uint16_t) (rest.natives - weave->natives);
        return true;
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
        return weave_past_leaving_loops(weave);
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
