SELECT set_config('lock_timeout', current_setting('gcsearch.callers_patience'), true);
SELECT set_config('search_path', current_setting('gcsearch.callers_path'), true);
SELECT set_config('check_function_bodies', current_setting('gcsearch.callers_checks'), true);
