# shellcheck shell=bash
# Runs programs, compiles and `paa gc` at once on one store, and kills some of each.
# The programs enter `shift` 50,500 times in all.
PAA_MODE=collect paa-cc -O2 rough.c -lm -o exact
paa-cc -O2 rough.c -lm -o sampled

# Each is killed after up to a tenth of a second, if it is still at work.
until_done() {
  until [ -e finished ]; do
    timeout -s KILL "0.0$((RANDOM % 90 + 10))" "$@" > /dev/null || [ $? = 137 ]
    "$@" > /dev/null
  done
}
until_done paa gc & readers=($!)
until_done paa status & readers+=($!)
until_done paa-cc -O2 -c main.c & readers+=($!)

# Its first process exits at once, and it idles between requests. 100 entries, and 100 for each request.
for _ in {1..24}; do sleep .1; echo; done | ./exact daemon | cat > /dev/null & programs=($!)
# 4 times 10 rounds of 1,200 entries.
for _ in {1..4}; do
  for _ in {1..10}; do
    ./exact; ./exact fork; ./exact exec; ./sampled; ./sampled; ./exact kill || true; ./sampled kill || true
    sleep .2
  done > /dev/null 2>&1 & programs+=($!)
done

for job in "${programs[@]}"; do wait "$job"; done
touch finished
for job in "${readers[@]}"; do wait "$job"; done
paa report --json
