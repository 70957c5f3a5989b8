/* An extension of Ruby. It declares the little that it needs, so that one build serves every version. */
#include <stddef.h>
#include <time.h>

typedef unsigned long VALUE;

VALUE rb_define_module(const char *name);
void rb_define_module_function(VALUE module, const char *name, VALUE (*function)(VALUE, VALUE), int arity);
VALUE rb_yield(VALUE value);
VALUE rb_intern(const char *name);
VALUE rb_funcall_passing_block(VALUE receiver, VALUE method, int count, const VALUE *arguments);
long rb_num2long(VALUE number);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *argument, void (*wake)(void *), void *what);
void Init_native(void);

static long cpu_ms(void) {
        struct timespec now;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *spin(void *ms) {
        for (long end = cpu_ms() + *(long *) ms; cpu_ms() < end;)
                for (volatile int i = 0; i < 100000; i++)
                        ;
        return NULL;
}

static VALUE call_back(VALUE self, VALUE value) {
        return rb_yield(value);
}

static VALUE call_each(VALUE self, VALUE collection) {
        return rb_funcall_passing_block(collection, rb_intern("each_index"), 0, NULL);
}

static VALUE spin_unlocked(VALUE self, VALUE number) {
        long ms = rb_num2long(number);

        rb_thread_call_without_gvl(spin, &ms, NULL, NULL);
        return self;
}

void Init_native(void) {
        VALUE module = rb_define_module("Native");

        rb_define_module_function(module, "call_back", call_back, 1);
        rb_define_module_function(module, "call_each", call_each, 1);
        rb_define_module_function(module, "spin_unlocked", spin_unlocked, 1);
}
