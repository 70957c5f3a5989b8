/* An addon for Node.js. Its interface is the same in every version, so what is used of it is declared here.
 */
#include <stddef.h>
#include <time.h>

typedef void *Handle;
typedef Handle Callback(Handle env, Handle call);

int napi_get_cb_info(Handle env, Handle call, size_t *count, Handle *arguments, Handle *self, void **data);
int napi_call_function(Handle env, Handle self, Handle function, size_t count, Handle *arguments,
                       Handle *ret);
int napi_create_double(Handle env, double number, Handle *ret);
int napi_create_function(Handle env, const char *name, size_t size, Callback *callback, void *data,
                         Handle *ret);
int napi_set_named_property(Handle env, Handle object, const char *name, Handle value);
Handle napi_register_module_v1(Handle env, Handle exports);

static Handle thread_ms(Handle env, Handle call) {
        struct timespec time;
        Handle result = NULL;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        napi_create_double(env, (double) time.tv_sec * 1e3 + (double) time.tv_nsec / 1e6, &result);
        return result;
}

static Handle call_back(Handle env, Handle call) {
        Handle function = NULL, self = NULL, result = NULL;

        napi_get_cb_info(env, call, &(size_t){ 1 }, &function, &self, NULL);
        napi_call_function(env, self, function, 0, NULL, &result);
        return result;
}

static void export(Handle env, Handle exports, const char *name, Callback *callback) {
        Handle function = NULL;

        napi_create_function(env, NULL, 0, callback, NULL, &function);
        napi_set_named_property(env, exports, name, function);
}

Handle napi_register_module_v1(Handle env, Handle exports) {
        export(env, exports, "threadMs", thread_ms);
        export(env, exports, "callBack", call_back);
        return exports;
}
