#include "daemon/runtimes/php/names.h"

#include <ctype.h>

#define CLOSURE "{closure"
/* As in `/srv/app/view.php(12) : eval()'d code`, once for each level. */
#define EVAL_MARK ") : "
#define EVAL_END " code"

/* Its size if that is not in it. */
static size_t find(Bytes text, const char *part, size_t part_size) {
        const uint8_t *found = text.size > 0 ? memmem(text.data, text.size, part, part_size) : NULL;
        return found ? (size_t) (found - text.data) : text.size;
}

/* The file that called `eval`, or all of the text. */
static Bytes real_file_of(Bytes file) {
        size_t mark = find(file, EVAL_MARK, strlen(EVAL_MARK)), end = mark;

        while (end > 0 && isdigit(file.data[end - 1]))
                end--;
        bool is_evaluated = mark < file.size && end < mark && end > 0 && file.data[end - 1] == '(' &&
                            memcmp(file.data + file.size - strlen(EVAL_END), EVAL_END, strlen(EVAL_END)) == 0;
        return (Bytes){ file.data, is_evaluated ? end - 1 : file.size };
}

bool php_name(const Description *description, Buffer *function, Buffer *file) {
        Bytes name = description->pieces[PHP_PIECE_NAME], class = description->pieces[PHP_PIECE_CLASS];
        Bytes path = real_file_of(description->pieces[PHP_PIECE_FILE]);
        uint64_t type = description->numbers[0];

        if (type == PHP_INTERNAL_FUNCTION ? name.size == 0 : path.size == 0)
                return false;
        buffer_append(file, path.data, path.size);

        /* Such code has the class of the method that included it. */
        if (name.size == 0) {
                buffer_append_text(function, type == PHP_EVAL_CODE ? "{eval}" : "{main}");
                return true;
        }
        /* An anonymous one's name goes on, after a NUL, with its path and line. */
        if (class.size > 0) {
                buffer_append(function, class.data, find(class, "", 1));
                buffer_append_text(function, "::");
        }
        /* A closure's has its namespace before, or from 8.4 its place after. */
        if (find(name, CLOSURE, strlen(CLOSURE)) < name.size)
                buffer_append_text(function, CLOSURE "}");
        else
                buffer_append(function, name.data, name.size);
        return true;
}

/* The lines of evaluated code are in no file. */
uint32_t php_line(const Description *description, uint32_t offset) {
        Bytes file = description->pieces[PHP_PIECE_FILE];

        return real_file_of(file).size == file.size ? offset : 0;
}
