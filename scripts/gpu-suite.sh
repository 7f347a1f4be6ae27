#!/usr/bin/env bash
# Runs the GPU half of the integration tests in many processes, since NVRTC scales poorly over threads.
#
#   gpu-suite.sh [options] [plain | sanitizers | memcheck | racecheck | initcheck | synccheck]...
#
#   -f REGEX     only the tests whose names match
#   -x REGEX     not the tests whose names match
#   -j NUMBER    processes in all; the default is one for each core
#   -t SECONDS   stop after this long; the default is an hour
#   -o FOLDER    for the logs; the default is ./logs
#
# The default is plain. Several runs go side by side, so run plain first: that fills the kernel cache.
# FOLDER/RUN.log gets a run's output, and FOLDER/RUN.times its tests' seconds. A later run starts with the slowest.
# The exit status is 0 only if every test finished and passed, and no sanitizer reported anything.
# The `suite` binary must be beside this script, as scripts/bundle.sh leaves it.
set -euo pipefail
shopt -s nullglob

suite=$(dirname "$0")/suite
wanted=. unwanted='^$' processes=$(nproc) limit=3600 logs=logs

usage() {
    sed -n '2,/^set /s/^# \?//p' "$0"
    exit "$1"
}

while getopts f:x:j:t:o:h option; do
    case $option in
    f) wanted=$OPTARG ;;
    x) unwanted=$OPTARG ;;
    j) processes=$OPTARG ;;
    t) limit=$OPTARG ;;
    o) logs=$OPTARG ;;
    h) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
done
shift $((OPTIND - 1))
runs=()
for run in "${@:-plain}"; do
    case $run in
    sanitizers) runs+=(racecheck memcheck initcheck synccheck) ;;
    plain | memcheck | racecheck | initcheck | synccheck) runs+=("$run") ;;
    *) usage 2 >&2 ;;
    esac
done

mkdir -p "$logs"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$suite" --list | sed -n 's/\(.*::cuda\): test$/\1/p' | grep -E -- "$wanted" | grep -Ev -- "$unwanted" >"$work/tests" || {
    echo "no test matches" >&2
    exit 2
}

# Makes a run's queues: one each for the large and the greedy tests, and one for the rest. See `serve` in tests/suite/harness.rs.
enqueue() {
    local run=$1 times=$logs/$1.times
    [[ -s $times ]] || times=$logs/plain.times
    mkdir "$work/$run" "$work/$run.large" "$work/$run.greedy"
    awk -v run="$run" -v times="$times" -v queue="$work/$run" '
        BEGIN { while ((getline < times) > 0) rank[$2] = ++known }
        run == "plain" || NF == 1 || ($1 == "[unraced]" && run != "racecheck") {
            file = sprintf("%s%s/%05d %s", queue, $1 == "[large]" ? ".large" : $1 == "[greedy]" ? ".greedy" : "", rank[$NF], $NF)
            printf "" > file
            close(file)
        }' "$work/tests"
}

# Serves a queue until it is empty. A process ends early if a kernel kills its context, and another takes over.
serve() {
    local run=$1 queue=$work/$2 log=$work/$1.$3.log command=("$suite") files no_pool
    if [[ $run != plain ]]; then
        # The other two watch only shared memory and barriers, and the pool saves them much time.
        [[ $run == memcheck || $run == initcheck ]] && no_pool=1 || no_pool=0
        command=(env CUARRAY_NO_POOL=$no_pool CUARRAY_TEST_TOOL="$run" compute-sanitizer --tool "$run" --error-exitcode 3
            --max-connections 256 --target-processes application-only --require-cuda-init no
            --show-backtrace device --print-limit 1000)
        # Some tests make driver calls fail on purpose.
        [[ $run != memcheck ]] || command+=(--padding 1024 --report-api-errors no --destroy-on-device-error kernel)
        command+=("$suite")
    fi
    while files=("$queue"/*) && ((${#files[@]} && SECONDS < limit)); do
        CUARRAY_TEST_QUEUE=$queue timeout -s KILL $((limit - SECONDS)) "${command[@]}" >>"$log" 2>&1 ||
            echo "@ exit $?" >>"$log"
        # A process that took no test could not start, and nor would the next.
        [[ ! -e ${files[0]} ]] || break
    done
}

# Prints a run's verdict, and fails unless it is clean.
report() {
    local run=$1 log=$logs/$1.log file
    {
        cat /dev/null "$work/$run".*.log
        for file in "$work/$run"{,.large,.greedy}/*; do echo "@ unstarted ${file##* }"; done
    } >"$log"
    awk '/^@ (ok|FAILED) / { print $4, $3 } /^@ start / { open[$3] } /^@ (ok|FAILED) / { delete open[$3] }
        END { for (name in open) print "'"$limit"'", name }' "$log" | sort -rn >"$logs/$run.times"
    awk -v run="$run" '
        function list(title, names,    name, text) {
            for (name in names) text = text " " name
            if (text) print "  " title ":" text
        }
        function size(names,    name, count) {
            for (name in names) count++
            return count + 0
        }
        /^@ start / { test = $3; open[test]; output = ""; lines = 0; next }
        /^@ ok / { passed++; delete open[$3]; next }
        /^@ FAILED / { failed++; delete open[$3]; details = details "  FAILED " $3 "\n" output; next }
        /^@ unstarted / { unstarted[$3]; next }
        # What a test printed before its process ended, such as a panic on one of its threads, may say why.
        /^@ exit / { exits[$3]; if (test in open && output) details = details "  CUT OFF " test "\n" output; output = ""; next }
        /^========= (COMPUTE-SANITIZER|.*SUMMARY)/ || /^========= *$/ { next }
        # A report is a heading and indented lines. Its first two lines, less their numbers, tell its kind.
        /^========= [^ ]/ { heading = $0; reports++; shown = 0; next }
        /^========= / {
            if (heading) {
                kind = heading $0
                gsub(/0x[0-9a-f]+|[0-9]+ hazards/, "", kind)
                if (!(kind in kinds) && ++kinds_seen <= 12) { details = details "  in " test "\n    " heading "\n"; shown = 4 }
                kinds[kind]; heading = ""
            }
            if (shown-- > 0) details = details "    " $0 "\n"
            next
        }
        ++lines <= 8 { output = output "    " substr($0, 1, 400) "\n" }
        END {
            unfinished = size(open) + size(unstarted)
            clean = passed && !failed && !unfinished && !reports && !size(exits)
            printf "%s: %s: %d passed, %d failed, %d unfinished, %d sanitizer reports\n%s", run,
                clean ? "clean" : "NOT CLEAN", passed, failed, unfinished, reports, details
            if (heading) print "    " heading
            if (!passed && !failed) printf "%s", output
            list("exit statuses", exits); list("cut off", open); list("not started", unstarted)
            exit !clean
        }' "$log"
}

for run in "${runs[@]}"; do enqueue "$run"; done
# Each worker starts on one run, and then helps with the others. The first also takes the large tests.
for ((worker = 0; worker < processes; worker++)); do
    for ((turn = 0; turn < ${#runs[@]}; turn++)); do
        run=${runs[(worker + turn) % ${#runs[@]}]}
        ((worker)) || serve "$run" "$run.large" "$worker"
        serve "$run" "$run" "$worker"
    done 2>/dev/null &
done
wait
serve plain plain.greedy 0

status=0
for run in "${runs[@]}"; do report "$run" || status=1; done
echo "$SECONDS s; the logs are in $logs"
exit $status
