#include "convert/write/base/dotnet-names.h"

#include <ctype.h>

/* The compiler refuses a longer name. It bounds the search for a `>`. */
#define MAX_IDENTIFIER_BYTES 1024
#define BUILDERS_NAMESPACE "System.Runtime.CompilerServices."
#define CLOSURE_PREFIX "<>c__DisplayClass"

typedef enum Kind {
        KIND_NONE,
        KIND_LAMBDA,    /* <Method>b__4_0 */
        KIND_LOCAL,     /* <Method>g__Local|4_0 */
        KIND_TOP_LEVEL, /* <Main>$ */
        KIND_ENTRY,     /* <Main> */
        KIND_MACHINE,   /* <Method>d__4; that of a lambda is <<Method>b__4_0>d */
        KIND_CLOSURE,   /* <>c, <>c__4 or <>c__DisplayClass4_0 */
        KIND_ANONYMOUS, /* <>f__AnonymousType4 */
} Kind;

typedef struct Generated {
        Kind kind;
        Bytes method, local;
} Generated;

static Cursor cursor_of(Bytes text) {
        return cursor_make(text.data, text.size, 0);
}

/* 0 at the end. */
static uint8_t peek(Cursor cursor) {
        return cursor_u8(&cursor);
}

static bool is_among(uint8_t character, const char *set) {
        return character != 0 && strchr(set, character);
}

static Bytes rest_of(Cursor cursor) {
        return cursor_bytes(&cursor, cursor_remaining(&cursor));
}

static Bytes between(Cursor from, Cursor to) {
        return cursor_bytes(&from, to.position - from.position);
}

static bool take(Cursor *cursor, const char *word) {
        Cursor after = *cursor;
        if (cursor_remaining(cursor) < strlen(word) ||
            !bytes_equal_text(cursor_bytes(&after, strlen(word)), word))
                return false;
        *cursor = after;
        return true;
}

static bool contains(Bytes text, const char *word) {
        return text.size > 0 && memmem(text.data, text.size, word, strlen(word));
}

/* Such as 4 or 4_0; after a hot reload, 4#1_0#1. */
static bool take_counters(Cursor *cursor) {
        if (!isdigit(peek(*cursor)))
                return false;
        while (isdigit(peek(*cursor)) || is_among(peek(*cursor), "_#"))
                cursor_skip(cursor, 1);
        return true;
}

/* The number of type parameters, as in List`1; or 0. */
static size_t take_arity(Cursor *cursor) {
        size_t arity = 0;
        if (take(cursor, "`"))
                while (isdigit(peek(*cursor)))
                        arity = arity * 10 + cursor_u8(cursor) - '0';
        return arity;
}

/* Up to the first of `stops` that is in no brackets, or to the end. */
static Bytes take_until(Cursor *cursor, const char *stops) {
        const Cursor start = *cursor;

        for (size_t depth = 0; cursor_remaining(cursor) > 0;) {
                if (depth == 0 && is_among(peek(*cursor), stops))
                        break;
                uint8_t character = cursor_u8(cursor);
                if (is_among(character, "<[("))
                        depth++;
                else if (depth > 0 && is_among(character, ">])"))
                        depth--;
        }
        return between(start, *cursor);
}

/* What follows `<>`. */
static Kind take_type_suffix(Cursor *cursor) {
        if (take(cursor, "c__DisplayClass") || take(cursor, "c__"))
                return take_counters(cursor) ? KIND_CLOSURE : KIND_NONE;
        if (take(cursor, "f__AnonymousType"))
                return take_counters(cursor) ? KIND_ANONYMOUS : KIND_NONE;
        return take(cursor, "c") ? KIND_CLOSURE : KIND_NONE;
}

/* What follows `<Method>`. */
static Kind take_method_suffix(Cursor *cursor, Generated *name) {
        if (take(cursor, "b__"))
                return take_counters(cursor) ? KIND_LAMBDA : KIND_NONE;
        if (take(cursor, "g__")) {
                name->local = take_until(cursor, "|(");
                return name->local.size > 0 && take(cursor, "|") && take_counters(cursor) ? KIND_LOCAL
                                                                                          : KIND_NONE;
        }
        if (take(cursor, "d__"))
                return take_counters(cursor) ? KIND_MACHINE : KIND_NONE;
        if (peek(cursor_of(name->method)) == '<' && take(cursor, "d"))
                return KIND_MACHINE;
        if (!bytes_equal_text(name->method, "Main"))
                return KIND_NONE;
        if (take(cursor, "$"))
                return KIND_TOP_LEVEL;
        return peek(*cursor) == '(' ? KIND_ENTRY : KIND_NONE;
}

/* The cursor moves only if there is one. */
static Generated take_generated(Cursor *cursor) {
        Cursor rest = *cursor;
        Cursor text =
                cursor_of(cursor_bytes(&rest, MIN(cursor_remaining(cursor), (size_t) MAX_IDENTIFIER_BYTES)));
        if (!take(&text, "<"))
                return (Generated){ 0 };

        Generated name = { .method = take_until(&text, ">") };
        if (take(&text, ">"))
                name.kind =
                        name.method.size == 0 ? take_type_suffix(&text) : take_method_suffix(&text, &name);
        if (name.kind == KIND_NONE || (cursor_remaining(&text) > 0 && !is_among(peek(text), "`+.:,&'<>[]()")))
                return (Generated){ 0 };
        cursor_skip(cursor, text.position);
        return name;
}

static bool is_method(Kind kind) {
        return kind == KIND_LAMBDA || kind == KIND_LOCAL || kind == KIND_TOP_LEVEL || kind == KIND_ENTRY;
}

/* In a type's name, the compiler puts dashes for dots, and the runtime escapes commas and brackets. */
static void append_identifier(Buffer *text, Bytes identifier) {
        FOREACH_ARRAY(character, identifier.data, identifier.size)
                if (*character != '\\')
                        buffer_append_u8(text, *character == '-' ? '.' : *character);
}

/* Appends the method that a generated name stands for. Returns false if that is not known. */
static bool append_method(Buffer *text, Generated name) {
        /* At most the state machine of a lambda in top-level statements. */
        Generated nest[3] = { name };
        size_t depth = 1;

        for (; peek(cursor_of(nest[depth - 1].method)) == '<'; depth++) {
                Cursor inner = cursor_of(nest[depth - 1].method);
                if (depth == ELEMENTSOF(nest))
                        return false;
                nest[depth] = take_generated(&inner);
                if (!is_method(nest[depth].kind) || cursor_remaining(&inner) > 0)
                        return false;
        }

        append_identifier(text, nest[depth - 1].method);
        while (depth-- > 0)
                if (nest[depth].kind == KIND_LAMBDA)
                        buffer_append_text(text, ".{lambda}");
                else if (nest[depth].kind == KIND_LOCAL) {
                        buffer_append_u8(text, '.');
                        append_identifier(text, nest[depth].local);
                }
        return true;
}

static bool append_type(Buffer *text, Generated name) {
        if (name.kind != KIND_CLOSURE && name.kind != KIND_ANONYMOUS)
                return name.kind == KIND_MACHINE && append_method(text, name);
        buffer_append_text(text, name.kind == KIND_CLOSURE ? "{closure}" : "{anonymous}");
        return true;
}

/* Any text in which the compiler's types may occur, as they do among type arguments. */
static void append_with_types(Buffer *text, Bytes raw) {
        uint8_t previous = ' ';

        for (Cursor cursor = cursor_of(raw); cursor_remaining(&cursor) > 0;) {
                Cursor after = cursor;
                if (is_among(previous, "+/' ,<[(") && append_type(text, take_generated(&after))) {
                        cursor = after;
                        previous = 0;
                        continue;
                }
                previous = cursor_u8(&cursor);
                buffer_append_u8(text, previous);
        }
}

/* A generated type has its owner's type arguments, and then those of the method. */
static void append_type_arguments(Buffer *text, Bytes list, size_t count) {
        const Cursor start = cursor_of(list);
        Cursor end = start;
        if (count == 0 || list.size == 0)
                return;

        do
                take_until(&end, ",");
        while (--count > 0 && take(&end, ","));
        buffer_append_u8(text, '[');
        append_with_types(text, between(start, end));
        buffer_append_u8(text, ']');
}

/* A local function gets what it captures as further arguments, which are left out. */
static void append_arguments(Buffer *text, Cursor cursor) {
        const Cursor start = cursor;

        for (Cursor end = cursor; take(&cursor, "(") || take(&cursor, ","); end = cursor)
                if (contains(take_until(&cursor, ",)"), CLOSURE_PREFIX)) {
                        Bytes own = between(start, end);
                        append_with_types(text, own);
                        buffer_append_text(text, own.size > 0 ? ")" : "()");
                        return;
                }
        append_with_types(text, rest_of(start));
}

/* `Owner+Generated+Generated[type arguments]::member(arguments)`, of which only the member must be there. */
typedef struct Parts {
        Bytes owner, type_arguments, separator;
        size_t owner_arity;
        Generated type; /* the innermost */
        Cursor member;
} Parts;

static Bytes take_separator(Cursor *cursor) {
        const Cursor start = *cursor;
        (void) (take(cursor, "::") || take(cursor, "."));
        return between(start, *cursor);
}

/* Moves to the separator before the first generated name. */
static bool take_owner(Cursor *cursor, Parts *parts) {
        const Cursor start = *cursor;

        for (;;) {
                take_until(cursor, "`+.:(");
                if (peek(*cursor) == '`') {
                        parts->owner_arity += take_arity(cursor);
                        continue;
                }
                if (!is_among(peek(*cursor), "+.:"))
                        return false;

                Cursor after = *cursor;
                if ((take(&after, "+") || take_separator(&after).size > 0) &&
                    take_generated(&after).kind != KIND_NONE) {
                        parts->owner = between(start, *cursor);
                        return true;
                }
                cursor_skip(cursor, 1);
        }
}

static bool split(Bytes raw, Parts *parts) {
        Cursor cursor = cursor_of(raw);
        if (!take_owner(&cursor, parts))
                return false;

        while (take(&cursor, "+")) {
                parts->type = take_generated(&cursor);
                if (parts->type.kind != KIND_CLOSURE && parts->type.kind != KIND_MACHINE)
                        return false;
                take_arity(&cursor);
        }
        if (take(&cursor, "[")) {
                parts->type_arguments = take_until(&cursor, "]");
                take(&cursor, "]");
        }
        parts->separator = take_separator(&cursor);
        parts->member = cursor;
        return parts->separator.size > 0;
}

static DotnetRole append_machine_member(Buffer *text, Cursor member) {
        if (take(&member, "<>m__Finally")) {
                buffer_append_text(text, ".{finally}");
                return DOTNET_PLAIN;
        }
        return bytes_equal_text(take_until(&member, "("), "MoveNext") ? DOTNET_MACHINE_BODY
                                                                      : DOTNET_MACHINE_HELPER;
}

static bool append_parts(Buffer *text, const Parts *parts, DotnetRole *ret_role) {
        bool in_machine = parts->type.kind == KIND_MACHINE;
        Cursor member = parts->member;
        Generated method = in_machine ? parts->type : take_generated(&member);
        if (!in_machine &&
            (!is_method(method.kind) || (cursor_remaining(&member) > 0 && peek(member) != '(')))
                return false;

        append_with_types(text, parts->owner);
        append_type_arguments(text, parts->type_arguments, parts->owner_arity);
        buffer_append(text, parts->separator.data, parts->separator.size);
        if (!append_method(text, method))
                return false;
        if (in_machine) {
                *ret_role = append_machine_member(text, member);
                return true;
        }
        append_arguments(text, member);
        *ret_role = method.kind == KIND_ENTRY ? DOTNET_ENTRY : DOTNET_PLAIN;
        return true;
}

/* Such as AsyncTaskMethodBuilder`1[System.Int32]::Start(!!0&). */
static bool is_starter(Bytes raw) {
        Cursor cursor = cursor_of(raw);
        if (!take(&cursor, BUILDERS_NAMESPACE))
                return false;

        Bytes type = take_until(&cursor, "+.:[");
        take_until(&cursor, "+.:");
        return contains(type, "MethodBuilder") && take_separator(&cursor).size > 0 &&
               (take(&cursor, "Start") || take(&cursor, "MoveNext")) && is_among(peek(cursor), "(<[");
}

DotnetRole dotnet_append_source_name(Buffer *text, Bytes raw) {
        size_t start = text->size;
        Parts parts = { 0 };
        DotnetRole role;

        if (!contains(raw, "<"))
                buffer_append(text, raw.data, raw.size);
        else if (split(raw, &parts) && append_parts(text, &parts, &role))
                return role;
        else {
                text->size = start;
                append_with_types(text, raw);
        }
        return is_starter(raw) ? DOTNET_STARTER : DOTNET_PLAIN;
}
