#!/bin/bash
# Runs the suites that are named (default: all but mysql), and ends with the count.
#   core     C unit tests          unit, cli   Lua tests that need no real server
#   docs     every example in the manual
#   mariadb, mysql, postgres       tests/server against that server (mysql needs MYSQLD)
set -u
export BUILD=${BUILD:-build}
log=$BUILD/tests.log
: >"$log"

# A program that dies without saying "not ok" is a failure too.
tap() {
    local before
    before=$(grep -c '^not ok' "$log")
    "$@" 2>&1 | tee -a "$log"
    if [ "${PIPESTATUS[0]}" -ne 0 ] && [ "$(grep -c '^not ok' "$log")" -eq "$before" ]; then
        echo "not ok - $* ended badly" | tee -a "$log"
    fi
}

busted() {
    # LuaJIT's states are never closed, so leaks are looked for in the C tests alone.
    ASAN_OPTIONS=detect_leaks=0 tap "$BUILD/tests/runner" --output=TAP ${FILTER:+"--filter=$FILTER"} "$@"
}

[ $# -gt 0 ] || set -- core unit cli docs mariadb postgres
for suite; do
    echo "# $suite"
    case $suite in
    core)
        for program in "$BUILD"/tests/*_test; do CMOCKA_MESSAGE_OUTPUT=TAP tap "$program"; done
        ;;
    unit | cli | docs) busted "tests/$suite" ;;
    mariadb) TEST_SERVER=$suite busted --exclude-tags=postgres tests/server ;;
    mysql) TEST_SERVER=$suite busted --exclude-tags=postgres,mariadb,theirs tests/server ;;
    postgres) TEST_SERVER=$suite busted --exclude-tags=mysql,mariadb tests/server ;;
    *) tap false "there is no suite $suite" ;;
    esac
done

passed=$(grep -c '^ok' "$log")
failed=$(grep -c '^not ok' "$log")
grep '^not ok' "$log"
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ] && [ "$passed" -gt 0 ]
