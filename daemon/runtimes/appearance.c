#include "daemon/runtimes/appearance.h"

#include <ctype.h>

#include "common/base/text.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define ALL_FUNCTIONS "[\"\"]"
#define DIGITS "0123456789"

const Appearance python_appearance = {
        .files = LIST("python", "libpython", "platform-python"),
        .linked_functions = "[\"Py\",\"_Py\",\"_TAIL_CALL_\"]",
        .generated_functions = "[\"?\",\"py::\"]",
        .command = { .program = "python",
                     .switches = "bBdEiIOPqRsSuvx",
                     .with_value = "WX",
                     .with_suffix = "",
                     .with_script = "m",
                     .long_switches = LIST(NULL) },
};

const Appearance ruby_appearance = {
        .files = LIST("ruby", "libruby"),
        .linked_functions = "[\"rb_\",\"ruby_\",\"vm_exec\",\"vm_call\",\"vm_yield\"]",
        .generated_functions = "[\"?\",\"[JIT] \"]",
        .command = { .program = "ruby",
                     .switches = "adlnpsSUvwW012",
                     .with_value = "CEIr",
                     .with_suffix = ":",
                     .with_script = "",
                     .long_switches = LIST("--yjit", "--zjit", "--jit", "--enable-",
                                           "--enable=", "--disable-", "--disable=", "--verbose") },
};

const Appearance php_appearance = {
        .files = LIST("php", "php-fpm", "php-cgi", "libphp", "opcache"),
        .linked_functions = "[\"zend_\",\"ZEND_\",\"php_\",\"zif_\",\"zim_\",\"execute_ex\"]",
        .generated_functions = "[\"?\",\"JIT$\",\"TRACE-\"]",
        .command = { .program = "php",
                     .switches = "CeHnq",
                     .with_value = "cdz",
                     .with_suffix = "",
                     .with_script = "f",
                     .long_switches = LIST("--no-php-ini") },
};

/* Only the glue between functions is folded. The collector, the compilers and Node's own code stay. */
const Appearance node_appearance = {
        .files = LIST(NULL),
        .linked_functions = "[\"?\",\"Builtins_\",\"v8::Function::\",\"v8::internal::Execution::\","
                            "\"v8::internal::(anonymous namespace)::Invoke\",\"v8::internal::Builtin_\","
                            "\"v8::internal::Runtime_\"]",
        .generated_functions = "[\"?\"]",
        .command = { .program = "node",
                     .switches = "",
                     .with_value = "Cr",
                     .with_suffix = "",
                     .with_script = "",
                     .long_switches =
                             LIST("--no-", "--enable-", "--expose-", "--experimental-strip-types",
                                  "--experimental-vm-modules",
                                  "--max-old-space-size=", "--max_old_space_size=", "--max-semi-space-size=",
                                  "--max-http-header-size=", "--stack-size=", "--require=", "--import=",
                                  "--env-file=", "--inspect=", "--unhandled-rejections=", "--trace-warnings",
                                  "--perf-prof", "--perf-basic-prof") },
};

bool is_versioned_name(const char *path, const char *name) {
        const char *rest = startswith(path_basename(path), name);
        if (!rest)
                return false;

        rest += rest[0] == '-' && isdigit((unsigned char) rest[1]);
        if (isdigit((unsigned char) *rest)) {
                rest += strspn(rest, DIGITS ".");
                rest -= rest[-1] == '.';
                rest += strspn(rest, "dmt"); /* Python's kinds of build */
        }
        rest = startswith(rest, ".so") ?: rest;
        return rest[strspn(rest, DIGITS ".")] == 0;
}

const char *appearance_own_functions(const Appearance *appearance, const char *path, CodeOrigin origin) {
        if (origin == CODE_GENERATED)
                return appearance->generated_functions;
        for (const char *const *name = appearance->files; *name; name++)
                if (is_versioned_name(path, *name))
                        return ALL_FUNCTIONS;
        return origin == CODE_OF_RUNTIME_BINARY ? appearance->linked_functions : NULL;
}

/* NULL for one that is cut short, too. */
static const char *next_word(Cursor *words) {
        const char *word = cursor_string(words);
        return words->failed ? NULL : word;
}

static bool starts_with_any(const char *word, const char *const *prefixes) {
        for (; *prefixes; prefixes++)
                if (startswith(word, *prefixes))
                        return true;
        return false;
}

static const char *find_script_path(const CommandSyntax *syntax, Cursor *words) {
        const char *word;

        while ((word = next_word(words)) && word[0] == '-') {
                if (starts_with_any(word, syntax->long_switches))
                        continue;
                if (word[1] == 0)
                        return NULL; /* the script is the standard input */

                const char *letter = word + 1 + strspn(word + 1, syntax->switches);
                if (*letter == 0 || strchr(syntax->with_suffix, *letter))
                        continue;

                const char *value = letter[1] ? letter + 1 : next_word(words);
                if (strchr(syntax->with_script, *letter))
                        return value;
                if (!strchr(syntax->with_value, *letter))
                        return NULL;
        }
        return word;
}

const char *appearance_find_script(const Appearance *appearance, Bytes command_line) {
        Cursor words = cursor_make(command_line.data, command_line.size, 0);

        /* A process that has set its title may have left pieces of its arguments behind that. */
        const char *program = next_word(&words);
        if (!program || strchr(program, ' ') || !is_versioned_name(program, appearance->command.program))
                return NULL;

        const char *name = path_basename(find_script_path(&appearance->command, &words) ?: "");
        return name[strspn(name, ".")] != 0 ? name : NULL;
}
