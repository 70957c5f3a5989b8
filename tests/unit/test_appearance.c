#include <stdio.h>

#include "common/base/text.h"
#include "daemon/runtimes/appearance.h"
#include "daemon/runtimes/module-path.h"
#include "tests/unit/unit.h"

/* `files` is all that the file system holds: paths parted by spaces. */
static FolderContent read_listed(const char *folder, const char *extension, void *files) {
        _cleanup_free_ char *copy = strdup(files);
        FolderContent content = { 0 };

        for (char *rest = copy, *path; (path = strsep(&rest, " "));)
                if (startswith(path, folder) && path + strlen(folder) + 1 == path_basename(path))
                        folder_content_add(&content, path_basename(path), extension);
        return content;
}

static void assert_module(const char *path, const char *files, const char *expected) {
        _cleanup_(buffer_deinit) Buffer module = { 0 };

        module_path_cut(bytes_of_text(path), read_listed, (void *) files, &module);
        assert_string_equal(buffer_text(&module), expected);
}

static void library_is_named_from_where_it_is_installed(void **state) {
        static const char *const cases[][2] = {
                { "/srv/x/.venv/lib/python3.12/site-packages/django/core/handlers/base.py",
                  "django/core/handlers/base.py" },
                { "/usr/lib/python3/dist-packages/django/core/handlers/base.py",
                  "django/core/handlers/base.py" },
                { "/v/lib/python3.9/site-packages/pkg/vendor/six.py", "pkg/vendor/six.py" },
                { "/usr/lib/python3.11/json/decoder.py", "json/decoder.py" },
                { "/opt/conda/bin/../lib64/python3.13t/json/decoder.py", "json/decoder.py" },
                { "/var/lib/gems/3.1.0/gems/rack-3.1.8/lib/rack/lint.rb", "rack/lib/rack/lint.rb" },
                { "/app/vendor/bundle/ruby/3.4.0/gems/rack-2.2.4/lib/rack/lint.rb", "rack/lib/rack/lint.rb" },
                { "/g/gems/http-2-1.0.2/lib/http/2.rb", "http-2/lib/http/2.rb" },
                { "/g/gems/nokogiri-1.18.1-x86_64-linux/lib/nokogiri.rb", "nokogiri/lib/nokogiri.rb" },
                { "/g/bundler/gems/rails-0a1b2c3d4e5f/railties/x.rb", "rails/railties/x.rb" },
                { "/usr/lib/ruby/3.1.0/json/common.rb", "json/common.rb" },
                { "/usr/lib/ruby/vendor_ruby/rack/lint.rb", "rack/lint.rb" },
                { "<internal:/usr/lib/ruby/vendor_ruby/rubygems/require.rb>", "rubygems/require.rb" },
                { "/var/www/releases/7/vendor/twig/twig/src/Lexer.php", "vendor/twig/twig/src/Lexer.php" },
                { "/app/node_modules/a/node_modules/@b/c/lib/d.js", "@b/c/lib/d.js" },
                { "/usr/share/nodejs/express/lib/view.js", "express/lib/view.js" },
                { "node:internal/fs/utils", "node:internal/fs/utils" },
                { "/usr/share/php/Twig/Lexer.php", "Twig/Lexer.php" },
                { "phar:///usr/bin/tool.phar/src/Main.php", "tool.phar/src/Main.php" },
                { "/var/www/blog/wp-content/plugins/a/a.php", "wp-content/plugins/a/a.php" },
                { "<frozen importlib._bootstrap>", "<frozen importlib._bootstrap>" },
                { "(eval at /srv/1/a.rb:12)", "(eval)" },
                { "<internal:/", "<internal:" },
                { "", "" },
                { "/../", "" },
        };
        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases))
                assert_module((*each)[0], "", (*each)[1]);
}

static void application_has_the_same_modules_wherever_it_lies(void **state) {
        static const char *const tops[] = { "/app",
                                            "/usr/src/app",
                                            "/srv/shop",
                                            "/srv/shop/current",
                                            "/srv/shop/releases/20261231",
                                            "/opt/shop-1.2.3",
                                            "/data/app/0a1b2c3d4e5f",
                                            "/home/ci/work/blue",
                                            "/var/lib/shop/v2",
                                            "/var/www/html" };
        /* The file, its module, and what else the application has. */
        static const char *const cases[][4] = {
                { "main.py", "main.py" },
                { "app/views.py", "app/views.py" },
                { "blog/views.py", "blog/views.py", "main.py" },
                { "blog/views.py", "blog/views.py", "blog/__init__.py" },
                { "blog/views.py", "blog/views.py", "__init__.py", "manage.py" },
                { "src/shop/v1/views.py", "shop/v1/views.py", "src/shop/__init__.py",
                  "src/shop/v1/__init__.py" },
                { "tools/deep/down/sync.py", "tools/deep/down/sync.py", "pyproject.toml" },
                { "app/models/cart.rb", "app/models/cart.rb" },
                { "app/controllers/releases/drafts/a.rb", "app/controllers/releases/drafts/a.rb", "Gemfile" },
                { "admin/index.php", "admin/index.php", "index.php" },
                { "src/Domain/Order/Lines/Sum/A.php", "src/Domain/Order/Lines/Sum/A.php", "composer.json" },
        };
        FOREACH_ARRAY(top, tops, ELEMENTSOF(tops))
                FOREACH_ARRAY(each, cases, ELEMENTSOF(cases)) {
                        char path[200], files[800];
                        (void) snprintf(path, sizeof path, "%s/%s", *top, (*each)[0]);
                        (void) snprintf(files, sizeof files, "/requirements.txt /home/ci/x.py %s %s/%s %s/%s",
                                        path, *top, (*each)[2] ?: "", *top, (*each)[3] ?: "");
                        assert_module(path, files, (*each)[1]);
                }
}

static void release_that_was_deleted_keeps_its_modules(void **state) {
        assert_module("/srv/shop/releases/20261231/blog/views.py", "", "blog/views.py");
        assert_module("/srv/shop/current/./blog//views.py", "", "blog/views.py");
}

/* The words are parted by commas. */
static const char *script_of(const Appearance *appearance, const char *command) {
        static char words[200];
        size_t size = strlen(command);

        for (size_t i = 0; i < size; i++)
                words[i] = (char) (command[i] == ',' ? 0 : command[i]);
        return appearance_find_script(appearance, (Bytes){ (uint8_t *) words, size }) ?: "";
}

static void label_is_the_script_and_never_another_argument(void **state) {
        static const struct {
                const Appearance *appearance;
                const char *command, *script;
        } cases[] = {
                { &python_appearance, "/usr/bin/python3.11,/srv/a/worker.py,secret,", "worker.py" },
                { &python_appearance, "python3.13t,-uB,-X,secret,-Wsecret,worker.py,", "worker.py" },
                { &python_appearance, "python,-um,http.server,secret,", "http.server" },
                { &python_appearance, "python,-mhttp.server,secret,", "http.server" },
                { &python_appearance, "python,-c,secret,secret,", "" },
                { &python_appearance, "python,-ucsecret,secret,", "" },
                { &python_appearance, "python,-,secret,", "" },
                { &python_appearance, "python,-Z,secret,worker.py,", "" },
                { &python_appearance, "python,--new,secret,worker.py,", "" },
                { &python_appearance, "python,-X,", "" },
                { &python_appearance, "python,-m,", "" },
                { &python_appearance, "python,.,", "" },
                { &python_appearance, "python,cut-short", "" },
                { &python_appearance, "gunicorn: worker /usr/bin/python3,cret,", "" },
                { &python_appearance, "python-tool,secret,", "" },
                { &ruby_appearance, "ruby3.1,--yjit,-W0,-W:no-deprecated,-I,lib,-rjson,a.rb,secret,",
                  "a.rb" },
                { &ruby_appearance, "ruby,-S,rake,secret,", "rake" },
                { &ruby_appearance, "ruby,-W0e,secret,secret,", "" },
                { &ruby_appearance, "ruby,--enable,secret,a.rb,", "" },
                { &php_appearance, "php8.2,-n,-d,password=secret,a.php,secret,", "a.php" },
                { &node_appearance, "node,--max-old-space-size=99,-r,secret,/a/b.js,secret,", "b.js" },
                { &node_appearance, "node,-e,secret,secret,", "" },
                { &node_appearance, "node,--title,secret,b.js,", "" },
                { &php_appearance, "php,-f,a.php,secret,", "a.php" },
                { &php_appearance, "php,-r,secret,secret,", "" },
                { &php_appearance, "php,--run=secret,secret,", "" },
                { &php_appearance, "php,--,secret,", "" },
                { &php_appearance, "php-fpm8.2,secret,", "" },
        };
        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases))
                assert_string_equal(script_of(each->appearance, each->command), each->script);
}

static bool is_all_its_own(const Appearance *appearance, const char *path) {
        return streq(appearance_own_functions(appearance, path, CODE_OF_RUNTIME_BINARY), "[\"\"]");
}

static void only_the_interpreters_own_files_are_folded_whole(void **state) {
        assert_true(is_all_its_own(&python_appearance, "/usr/bin/python3.11"));
        assert_true(is_all_its_own(&python_appearance, "/lib/libpython3.13t.so.1.0"));
        assert_true(is_all_its_own(&ruby_appearance, "/lib/libruby-3.1.so.3.1.2"));
        assert_true(is_all_its_own(&ruby_appearance, "/lib/libruby.so.4.0.0"));
        assert_true(is_all_its_own(&php_appearance, "/usr/sbin/php-fpm8.2"));
        assert_true(is_all_its_own(&php_appearance, "/lib/opcache.so"));
        assert_false(is_all_its_own(&python_appearance, "/usr/bin/uwsgi"));
        assert_false(is_all_its_own(&python_appearance, "/opt/python3/python-game"));
        assert_null(appearance_own_functions(&python_appearance, "/lib/_json.cpython-311.so", CODE_OF_FILE));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(library_is_named_from_where_it_is_installed),
                cmocka_unit_test(application_has_the_same_modules_wherever_it_lies),
                cmocka_unit_test(release_that_was_deleted_keeps_its_modules),
                cmocka_unit_test(label_is_the_script_and_never_another_argument),
                cmocka_unit_test(only_the_interpreters_own_files_are_folded_whole),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
