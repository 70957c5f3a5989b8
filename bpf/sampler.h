/* What the BPF sampler and the daemon share: the sample record, the settings and the counters. */
#pragma once

#include <linux/types.h>

/* The kernel's own default limit for a call chain. */
#define SAMPLE_MAX_FRAMES 127
#define SAMPLE_PAGE_BYTES 4096
/* With the part page, all that `missing_pages` can describe. One in 300 of gcc's stacks exceeds 64 KiB. */
#define SAMPLE_MAX_STACK_PAGES 31
#define SAMPLE_COMM_BYTES 16

/* Outside these nothing is mapped, so a value is just a number. */
#define LOWEST_USER_ADDRESS (1UL << 16)
#define USER_ADDRESS_BITS 56

/* The head of struct pt_regs, which is a stable ABI. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define SAMPLE_REGISTER_COUNT 34
#define SAMPLE_REGISTER_FP 29
#define SAMPLE_REGISTER_SP 31
#define SAMPLE_REGISTER_PC 32
#define SAMPLE_CALL_PUSHED_BYTES 0
/* PSTATE says AArch32. */
#define SAMPLE_IS_32_BIT(registers) (((registers)[33] & 0x10) != 0)
#else
#define SAMPLE_REGISTER_COUNT 21
#define SAMPLE_REGISTER_FP 4
#define SAMPLE_REGISTER_SP 19
#define SAMPLE_REGISTER_PC 16
#define SAMPLE_CALL_PUSHED_BYTES 8
/* The code segment is __USER32_CS. */
#define SAMPLE_IS_32_BIT(registers) ((__u16) (registers)[17] == 0x23)
#endif

struct sample_stack {
        __u64 address;
        __u32 size;
        __u32 missing_pages; /* bit 0 is the page that holds `address` */
};

enum {
        STACK_CURRENT,
        STACK_INTERRUPTED, /* while a signal handler runs on an alternate one */
        STACK_RESTING,     /* of a Go thread's two, the one that it is not on; or what lies beyond a hole */
        STACK_COUNT,
};

/* What the kernel knows of where a thread's stacks lie. */
struct stack_hints {
        __u64 start_stack, thread_pointer;
        __u64 alternate_base, alternate_size;
};

/* What Go's runtime knows of a thread. All is 0 for any other. */
struct go_thread {
        __u64 system_sp;    /* where the next switch to the system stack begins */
        __u64 system_end;   /* 0 if the C library made that stack */
        __u64 start, end;   /* of the goroutine's stack; 0 if the thread has no goroutine */
        __u64 sp, pc, link; /* as the goroutine last saved them */
};

/* Followed by the kernel frames, the bytes of each stack, the frame-pointer chain and, in a process with an
 * interpreter, a struct interpreted. */
struct sample {
        __u64 time_ns;
        __u64 cgroup_id;
        __u32 pid;
        __u32 tid;
        __u32 cpu;
        __u8 kernel_frame_count;
        __u8 user_frame_count;
        __u8 has_registers;
        __u8 is_boosted;
        char comm[SAMPLE_COMM_BYTES];
        struct sample_stack stacks[STACK_COUNT];
        struct go_thread go;
        __u64 registers[SAMPLE_REGISTER_COUNT];
};

/* Offsets in the kernel's records of return probes. The daemon finds them, since libbpf needs CAP_SYS_ADMIN
 * to learn that a kernel lacks a type. */
struct return_probe_layout {
        __u32 is_known;
        __u32 calls, slot, probed_pc;   /* in struct uprobe_task */
        __u32 sp, return_address, next; /* in struct return_instance */
        __u32 trampoline;               /* in struct xol_area */
};

struct sampler_settings {
        __u64 wake_bytes;          /* the daemon sleeps until the ring holds this much */
        __u32 pid_namespace_inode; /* the daemon's; 0 for the initial one */
        __u16 whole_host;
        __u8 has_cgroups;
        __u8 has_boost;
        struct return_probe_layout return_probes;
};

struct sampler_counters {
        __u64 ring_full;
        __u64 sampling_ns; /* the time that samples took, since the kernel counts only on request */
};

/* The pid scope is one byte for each pid, so that a fork can never find it full. */
#define SCOPE_PIDS_PER_PAGE 4096
#define SCOPE_MEMBER 1
#define SCOPE_BOOSTED 2
struct scope_page {
        __u8 member[SCOPE_PIDS_PER_PAGE];
};
