/* A guess at the state of a block is tried on all that it reaches without a call, and is kept only if nothing
 * contradicts it: every return finds the return address on top, and all paths agree where they meet. What
 * follows a call is a guess of its own, since the call may never return. */

#include "common/unwind/inference.h"

#include "common/unwind/instruction.h"

#define UNKNOWN_DEPTH INT32_MIN
#define MAX_DEPTH_BYTES (1 << 24)
/* Failed guesses could make the work quadratic. */
#define MAX_VISITS_PER_INSTRUCTION 16
/* Fewer calls say nothing of how the code was compiled. */
#define MIN_CALLS_FOR_VERDICT 16
#define CALL_ALIGNMENT 16
#define WORD_BYTES 8

/* Distances are bytes below the CFA; a slot of 0 means that the register is not saved. */
typedef struct State {
        int32_t depth;
        int32_t fp_slot, link_slot;
        bool framed; /* the frame pointer points at its slot */
        bool reached;
} State;

typedef struct Node {
        uint64_t address;
        Instruction instruction;
        State state; /* before it */
        bool is_called;
} Node;

typedef struct Analysis {
        ARRAY(Node) nodes;
        Node **reached; /* in order; those of the current guess are last */
        size_t reached_count, visits_left;
        bool is_aarch64;
        State entry;
} Analysis;

enum {
        ANY_ALIGNMENT = -1
};

static Node *find_target(const Analysis *analysis, const Node *node) {
        uint64_t address = node->address + (uint64_t) node->instruction.target;
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&analysis->nodes, address);

        return count > 0 && analysis->nodes.items[count - 1].address == address
                       ? &analysis->nodes.items[count - 1]
                       : NULL;
}

static Node *next_of(const Analysis *analysis, Node *node) {
        return node + 1 < analysis->nodes.items + analysis->nodes.count ? node + 1 : NULL;
}

static bool is_at_entry_depth(const Analysis *analysis, const State *state) {
        return state->depth == analysis->entry.depth && !state->framed;
}

static int32_t slot_of(const State *state, const Instruction *instruction, unsigned word) {
        return state->depth - instruction->offset - ((int32_t) word - 1) * WORD_BYTES;
}

static bool save(State *state, const Instruction *instruction) {
        if (state->depth == UNKNOWN_DEPTH)
                return true;
        if (instruction->fp_word && state->fp_slot == 0)
                state->fp_slot = slot_of(state, instruction, instruction->fp_word);
        if (instruction->link_word && state->link_slot == 0)
                state->link_slot = slot_of(state, instruction, instruction->link_word);
        else if (instruction->link_word && instruction->fp_word)
                return false; /* a second prologue */
        return true;
}

static void restore(State *state, const Instruction *instruction) {
        if (instruction->fp_word && state->framed)
                state->depth = state->fp_slot + instruction->offset + (instruction->fp_word - 1) * WORD_BYTES;
        if (state->depth == UNKNOWN_DEPTH)
                return;
        if (instruction->fp_word && slot_of(state, instruction, instruction->fp_word) == state->fp_slot) {
                state->fp_slot = 0;
                state->framed = false;
        }
        if (instruction->link_word && slot_of(state, instruction, instruction->link_word) == state->link_slot)
                state->link_slot = 0;
}

/* Returns false if no function would do this. */
static bool execute(const Analysis *analysis, State *state, const Instruction *instruction) {
        switch (instruction->effect) {
        case EFFECT_SAVE:
                if (!save(state, instruction))
                        return false;
                break;
        case EFFECT_LEAVE:
                if (!state->framed)
                        return false;
                restore(state, instruction);
                break;
        case EFFECT_RESTORE:
                restore(state, instruction);
                break;
        case EFFECT_FP_FROM_SP:
                state->framed |= state->depth != UNKNOWN_DEPTH && state->fp_slot != 0 &&
                                 state->fp_slot == state->depth - instruction->offset &&
                                 state->link_slot == state->fp_slot - WORD_BYTES;
                break;
        case EFFECT_SP_FROM_FP:
                state->depth = state->framed ? state->fp_slot - instruction->offset : UNKNOWN_DEPTH;
                break;
        case EFFECT_SP_UNKNOWN:
                state->depth = UNKNOWN_DEPTH;
                break;
        default:
                break;
        }
        if (state->depth == UNKNOWN_DEPTH)
                return true;

        int64_t depth = (int64_t) state->depth - instruction->sp_delta;
        state->depth = (int32_t) depth;
        return depth >= analysis->entry.depth && depth <= MAX_DEPTH_BYTES;
}

/* Control arrives at `node`, or with NULL leaves the code, as a tail call does. */
static bool reach(Analysis *analysis, Node *node, const State *state) {
        if (state->depth == UNKNOWN_DEPTH && !state->framed)
                return true; /* there is nothing to say from here on */
        if (!node || node->is_called) {
                if (!is_at_entry_depth(analysis, state))
                        return false;
                if (!node)
                        return true;
        }
        if (node->state.reached)
                return node->state.framed == state->framed &&
                       (state->framed ? node->state.fp_slot == state->fp_slot
                                      : node->state.depth == state->depth);

        node->state = *state;
        analysis->reached[analysis->reached_count++] = node;
        return true;
}

/* The head of a PLT hands two words to the dynamic linker. */
static bool check_import_jump(const Analysis *analysis, const Node *node) {
        if (analysis->is_aarch64)
                return true;
        if (node > analysis->nodes.items && node[-1].instruction.effect == EFFECT_PUSH_IMPORT)
                return node->state.depth == analysis->entry.depth + 2 * WORD_BYTES;
        return is_at_entry_depth(analysis, &node->state);
}

static bool visit(Analysis *analysis, Node *node, int call_alignment) {
        State state = node->state;
        Node *next = next_of(analysis, node);

        if (!execute(analysis, &state, &node->instruction))
                return false;
        switch (node->instruction.flow) {
        case FLOW_BRANCH:
                return reach(analysis, find_target(analysis, node), &state) &&
                       (!next || reach(analysis, next, &state));
        case FLOW_JUMP:
                return reach(analysis, find_target(analysis, node), &state);
        case FLOW_CALL:
                return state.link_slot != 0 && (state.framed || call_alignment == ANY_ALIGNMENT ||
                                                state.depth % CALL_ALIGNMENT == call_alignment);
        case FLOW_RETURN:
                return is_at_entry_depth(analysis, &state);
        case FLOW_IMPORT_JUMP:
                return check_import_jump(analysis, node);
        case FLOW_COMPUTED_JUMP:
        case FLOW_TRAP:
                return true;
        case FLOW_INVALID:
                return false;
        default:
                return !next || reach(analysis, next, &state);
        }
}

static bool try_guess(Analysis *analysis, Node *start, const State *state, int call_alignment) {
        size_t first = analysis->reached_count;
        bool holds = reach(analysis, start, state);

        for (size_t i = first; holds && i < analysis->reached_count; i++) {
                holds = analysis->visits_left > 0 && visit(analysis, analysis->reached[i], call_alignment);
                analysis->visits_left -= analysis->visits_left > 0;
        }
        while (!holds && analysis->reached_count > first)
                analysis->reached[--analysis->reached_count]->state.reached = false;
        return holds;
}

/* A function that only jumps on would agree with any state, so it must not get that of a call before it. */
static bool is_padding_before_thunk(const Analysis *analysis, Node *first) {
        Node *node = first;

        while (node && node->instruction.flow == FLOW_PADDING)
                node = next_of(analysis, node);
        return node && node != first && node->instruction.flow == FLOW_COMPUTED_JUMP;
}

/* Running on into the next function shows at its first call, which is then aligned differently. */
static bool try_function(Analysis *analysis, Node *start, const State *state, int call_alignment) {
        size_t first = analysis->reached_count;
        if (!try_guess(analysis, start, state, call_alignment))
                return false;

        for (size_t i = first; i < analysis->reached_count; i++) {
                Node *node = analysis->reached[i], *next = next_of(analysis, node);
                if (node->instruction.flow == FLOW_CALL && next && !is_padding_before_thunk(analysis, next))
                        (void) try_guess(analysis, next, &node->state,
                                         node->state.framed ? ANY_ALIGNMENT
                                                            : node->state.depth % CALL_ALIGNMENT);
        }
        return true;
}

/* A block that nothing is seen to reach is a function whose address is taken, a case of the last switch, or
 * the head of a PLT. */
static void guess_unreached_blocks(Analysis *analysis) {
        State in_switch = { 0 }, in_plt = analysis->entry;
        bool starts_block = true;

        in_plt.depth += WORD_BYTES;
        ARRAY_FOREACH(node, &analysis->nodes) {
                Flow flow = node->instruction.flow;
                if (flow == FLOW_PADDING)
                        continue;

                if (starts_block && !node->state.reached && flow != FLOW_TRAP &&
                    !try_function(analysis, node, &analysis->entry, 0)) {
                        if (node->instruction.effect == EFFECT_PUSH_IMPORT)
                                (void) try_function(analysis, node, &in_plt, 0);
                        else if (in_switch.reached)
                                (void) try_function(analysis, node, &in_switch, 0);
                }
                if (node->is_called)
                        in_switch.reached = false;
                if (flow == FLOW_COMPUTED_JUMP && node->state.reached &&
                    !is_at_entry_depth(analysis, &node->state))
                        in_switch = node->state;
                starts_block = flow != FLOW_NEXT && flow != FLOW_BRANCH;
        }
}

static bool keeps_frame_pointers(const Analysis *analysis) {
        size_t calls = 0, framed = 0;

        ARRAY_FOREACH(node, &analysis->nodes)
                if (node->state.reached && node->instruction.flow == FLOW_CALL) {
                        calls++;
                        framed += node->state.framed;
                }
        return calls >= MIN_CALLS_FOR_VERDICT && 4 * framed >= 3 * calls;
}

static void add_row(TableBuilder *builder, const Node *node, bool fall_back) {
        const State *state = &node->state;
        FrameRule rule;

        if (!state->reached && !fall_back)
                return;
        frame_rule_init(&rule, RULE_FRAME_POINTER, &builder->abi, 0);
        if (state->reached) {
                rule.kind = RULE_INFERRED;
                rule.cfa_register = state->framed ? builder->abi.fp : builder->abi.sp;
                rule.cfa_offset = state->framed ? state->fp_slot : state->depth;
                rule.has_frame_record = state->framed;
                if (state->fp_slot != 0)
                        frame_rule_save(&rule, builder->abi.fp, -state->fp_slot);
                if (state->link_slot != 0)
                        frame_rule_save(&rule, builder->abi.return_register, -state->link_slot);
        }
        table_builder_add(builder, node->address, node->address + node->instruction.size, &rule);
}

static int analyze(Analysis *analysis, Architecture architecture, Cursor code) {
        bool is_all_padding = true;

        while (cursor_remaining(&code) > 0) {
                Node node = { .address = cursor_offset(&code) };
                node.instruction = instruction_decode(architecture, &code);
                is_all_padding &= node.instruction.flow == FLOW_PADDING || node.instruction.flow == FLOW_TRAP;
                if (ARRAY_APPEND(&analysis->nodes, node) < 0)
                        return -ENOMEM;
        }
        if (is_all_padding)
                return 0;

        analysis->visits_left = MAX_VISITS_PER_INSTRUCTION * analysis->nodes.count;
        analysis->reached = calloc(analysis->nodes.count, sizeof(Node *));
        if (!analysis->reached)
                return -ENOMEM;

        ARRAY_FOREACH(node, &analysis->nodes) {
                bool calls = node->instruction.flow == FLOW_CALL && node->instruction.target != 0;
                Node *callee = calls ? find_target(analysis, node) : NULL;
                if (callee)
                        callee->is_called = true;
        }
        ARRAY_FOREACH(node, &analysis->nodes)
                if (node->is_called)
                        (void) try_function(analysis, node, &analysis->entry, ANY_ALIGNMENT);
        guess_unreached_blocks(analysis);
        return 0;
}

bool inference_add_rules(Cursor code, TableBuilder *builder) {
        Analysis analysis = { .is_aarch64 = builder->table->architecture == ARCHITECTURE_AARCH64 };
        int32_t pushed_by_call = analysis.is_aarch64 ? 0 : WORD_BYTES;

        analysis.entry = (State){ .depth = pushed_by_call, .link_slot = pushed_by_call, .reached = true };
        if (analyze(&analysis, builder->table->architecture, code) < 0)
                builder->failed = true;

        bool framed = keeps_frame_pointers(&analysis);
        ARRAY_FOREACH(node, &analysis.nodes)
                add_row(builder, node, framed);
        ARRAY_DEINIT(&analysis.nodes);
        free(analysis.reached);
        return framed;
}
