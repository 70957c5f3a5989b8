#include "convert/read/perf-data/tasks.h"

/* Of all processes together; 160 MB. */
#define MAX_MAPPINGS 4000000

static void forget_mappings(Tasks *tasks, TaskProcess *process) {
        tasks->mapping_count -= process->mappings.count;
        ARRAY_DEINIT(&process->mappings);
        id_map_deinit(&process->locations);
}

static void task_free(Tasks *tasks, Task *task) {
        if (!task)
                return;

        TaskProcess *process = task->process;
        process->running_count -= !task->has_exited;
        free(task);
        if (--process->thread_count > 0)
                return;
        if (id_map_get(&tasks->processes, process->pid) == process)
                id_map_remove(&tasks->processes, process->pid);
        forget_mappings(tasks, process);
        free(process);
}

void tasks_deinit(Tasks *tasks) {
        ID_MAP_FOREACH(entry, &tasks->threads)
                task_free(tasks, entry->pointer);
        id_map_deinit(&tasks->threads);
        id_map_deinit(&tasks->processes);
}

static int start_thread(Tasks *tasks, uint32_t pid, uint32_t tid, Task **ret) {
        task_free(tasks, id_map_remove(&tasks->threads, tid));

        TaskProcess *process = id_map_get(&tasks->processes, pid);
        _cleanup_free_ TaskProcess *fresh = process ? NULL : calloc(1, sizeof *fresh);
        _cleanup_free_ Task *task = calloc(1, sizeof *task);
        if (!task || (!process && (!fresh || id_map_put(&tasks->processes, pid, fresh) < 0)))
                return -ENOMEM;
        if (id_map_put(&tasks->threads, tid, task) < 0) {
                if (fresh)
                        id_map_remove(&tasks->processes, pid);
                return -ENOMEM;
        }
        if (!process) {
                process = TAKE_PTR(fresh);
                *process = (TaskProcess){ .pid = pid };
        }
        process->thread_count++;
        process->running_count++;
        task->process = process;
        *ret = TAKE_PTR(task);
        return 0;
}

int tasks_get(Tasks *tasks, uint32_t pid, uint32_t tid, Task **ret) {
        Task *task = id_map_get(&tasks->threads, tid);

        if (task && task->process->pid == pid) {
                *ret = task;
                return 0;
        }
        return start_thread(tasks, pid, tid, ret);
}

static int inherit_mappings(Tasks *tasks, TaskProcess *child, const TaskProcess *parent) {
        size_t count = parent->mappings.count;

        if (count == 0 || parent == child)
                return 0;
        if (tasks->mapping_count + count > MAX_MAPPINGS)
                return -E2BIG;
        if (ARRAY_RESERVE(&child->mappings, count) < 0)
                return -ENOMEM;
        memcpy(child->mappings.items, parent->mappings.items, count * sizeof(CodeMapping));
        child->mappings.count = count;
        tasks->mapping_count += count;
        return 0;
}

int tasks_fork(Tasks *tasks, uint32_t pid, uint32_t tid, uint32_t parent_pid, uint32_t parent_tid,
               bool inherits, int64_t time_ns) {
        Task *task;
        if (!inherits)
                return tasks_get(tasks, pid, tid, &task);

        bool is_process = pid != parent_pid;
        if (is_process)
                id_map_remove(&tasks->processes, pid);
        if (start_thread(tasks, pid, tid, &task) < 0)
                return -ENOMEM;

        const Task *parent = id_map_get(&tasks->threads, parent_tid);
        task->name = parent && parent->process->pid == parent_pid ? parent->name : CATALOG_NONE;
        if (!is_process)
                return 0;

        const TaskProcess *origin = id_map_get(&tasks->processes, parent_pid);
        task->process->name = task->name;
        task->process->started_ns = time_ns;
        return origin ? inherit_mappings(tasks, task->process, origin) : 0;
}

int tasks_rename(Tasks *tasks, uint32_t pid, uint32_t tid, const char *name, bool is_exec, int64_t time_ns) {
        Task *task;
        if (tasks_get(tasks, pid, tid, &task) < 0 ||
            catalog_put_text(tasks->catalog, bytes_of_text(name), &task->name) < 0)
                return -ENOMEM;

        TaskProcess *process = task->process;
        task->row = 0;
        if (pid == tid || process->name == CATALOG_NONE)
                process->name = task->name;
        if (is_exec) {
                /* Another thread that executes a program takes the id of the main one, which has exited. */
                process->running_count += TAKE_GENERIC(task->has_exited, false);
                forget_mappings(tasks, process);
                process->started_ns = time_ns;
        }
        return 0;
}

const TaskProcess *tasks_exit(Tasks *tasks, uint32_t tid) {
        uint32_t *slot = &tasks->departed[tasks->departed_count++ % DEPARTED_THREADS];
        const Task *oldest = id_map_get(&tasks->threads, *slot);
        if (oldest && oldest->has_exited)
                task_free(tasks, id_map_remove(&tasks->threads, *slot));

        Task *task = id_map_get(&tasks->threads, tid);
        *slot = tid;
        if (!task || TAKE_GENERIC(task->has_exited, true))
                return NULL;
        return --task->process->running_count == 0 ? task->process : NULL;
}

int tasks_map(Tasks *tasks, uint32_t pid, uint32_t tid, const CodeMapping *mapping, bool is_code) {
        Task *task;
        if (tasks_get(tasks, pid, tid, &task) < 0)
                return -ENOMEM;

        TaskProcess *process = task->process;
        if (tasks->mapping_count > MAX_MAPPINGS)
                return -E2BIG;
        if (ARRAY_RESERVE(&process->mappings, process->mappings.count + 2) < 0)
                return -ENOMEM;

        CodeMapping *all = process->mappings.items, pieces[3];
        size_t first = ARRAY_COUNT_AT_OR_BELOW(&process->mappings, mapping->start),
               end = ARRAY_COUNT_AT_OR_BELOW(&process->mappings, mapping->end - 1), count = 0;
        first -= first > 0 && all[first - 1].end > mapping->start;

        if (first < end && all[first].start < mapping->start) {
                pieces[count] = all[first];
                pieces[count++].end = mapping->start;
        }
        if (is_code)
                pieces[count++] = *mapping;
        if (first < end && all[end - 1].end > mapping->end) {
                pieces[count] = all[end - 1];
                pieces[count].file_offset += mapping->end - pieces[count].start;
                pieces[count++].start = mapping->end;
        }
        if (first < end)
                id_map_deinit(&process->locations);

        memmove(all + first + count, all + end, (process->mappings.count - end) * sizeof *all);
        memcpy(all + first, pieces, count * sizeof *all);
        process->mappings.count = process->mappings.count + count - (end - first);
        tasks->mapping_count = tasks->mapping_count + count - (end - first);
        return 0;
}

int tasks_put_thread(Tasks *tasks, Task *task, uint32_t tid, uint32_t cgroup, uint32_t *ret_thread) {
        const TaskProcess *process = task->process;

        if (task->row == 0 || task->row_process_name != process->name || task->row_cgroup != cgroup) {
                uint32_t pid = process->pid == PERF_NO_ID ? 0 : process->pid, row;
                const Process whole = { .pid = pid,
                                        .namespace_pid = pid,
                                        .name = process->name,
                                        .cgroup = cgroup,
                                        .host = tasks->host };
                Thread thread = { .tid = tid == PERF_NO_ID ? 0 : tid, .name = task->name };
                if (catalog_put_process(tasks->catalog, &whole, &thread.process) < 0 ||
                    catalog_put_thread(tasks->catalog, &thread, &row) < 0)
                        return -ENOMEM;
                task->row = row + 1;
                task->row_process_name = process->name;
                task->row_cgroup = cgroup;
        }
        *ret_thread = task->row - 1;
        return 0;
}
