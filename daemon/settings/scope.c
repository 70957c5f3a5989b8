#include "daemon/settings/scope.h"

void text_list_clear(TextList *list) {
        ARRAY_FOREACH(text, list)
                free(*text);
        ARRAY_DEINIT(list);
}

bool text_list_contains(const TextList *list, const char *text) {
        ARRAY_FOREACH(item, list)
                if (streq(*item, text))
                        return true;
        return false;
}

int text_list_add(TextList *list, const char *text) {
        if (text_list_contains(list, text))
                return 0;

        char *copy = strdup(text);
        if (copy && ARRAY_APPEND(list, copy) >= 0)
                return 0;
        free(copy);
        return -ENOMEM;
}

int text_list_extend(TextList *list, const TextList *more) {
        ARRAY_FOREACH(text, more)
                if (text_list_add(list, *text) < 0)
                        return -ENOMEM;
        return 0;
}

void scope_deinit(Scope *scope) {
        pid_list_deinit(&scope->pids);
        FOREACH_ARRAY(list, scope->cgroups, CGROUP_PATTERN_KIND_COUNT)
                text_list_clear(list);
}

static int add_parts(Scope *scope, const Scope *more) {
        ARRAY_FOREACH(pid, &more->pids)
                if (!pid_list_contains(&scope->pids, *pid) && ARRAY_APPEND(&scope->pids, *pid) < 0)
                        return -ENOMEM;
        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT; kind++)
                if (text_list_extend(&scope->cgroups[kind], &more->cgroups[kind]) < 0)
                        return -ENOMEM;
        return 0;
}

int scope_copy(const Scope *scope, Scope *ret) {
        _cleanup_(scope_deinit) Scope copy = { 0 };
        if (add_parts(&copy, scope) < 0)
                return -ENOMEM;
        *ret = TAKE_STRUCT(copy);
        return 0;
}

int scope_widen(Scope *scope, const Scope *more) {
        if (!scope_is_whole_host(scope) && !scope_is_whole_host(more))
                return add_parts(scope, more);
        scope_deinit(scope);
        return 0;
}

bool scope_has_cgroups(const Scope *scope) {
        FOREACH_ARRAY(list, scope->cgroups, CGROUP_PATTERN_KIND_COUNT)
                if (list->count > 0)
                        return true;
        return false;
}

bool scope_takes_cgroup(const Scope *scope, const char *path) {
        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT; kind++)
                ARRAY_FOREACH(pattern, &scope->cgroups[kind])
                        if (cgroup_path_matches(path, kind, *pattern))
                                return true;
        return false;
}
