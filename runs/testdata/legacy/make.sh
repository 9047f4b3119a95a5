#!/bin/sh
# Makes journals/, runs/ and want/ with the last version that kept runs in files.
# Usage: make.sh CHECKOUT CORRAL, with a checkout of commit 66e67e1 and its build.
# want/ has what that version said of each run. Keys hash the directory, so it is /.
set -u
here=$(cd "$(dirname "$0")" && pwd) checkout=$1 corral=$2 state=$(mktemp -d)
rm -rf "$here/journals" "$here/runs" "$here/want" && mkdir "$here/want" && cd / || exit
exec='eval "$AGENT"' works='p=$(cat); case $p in slow) sleep 1;; odd*) exec printf %s "{\"text\":\"\\u0000\\ud800%\"}";; esac; echo "old $p"'
go_on='{"status":"continue","summary":"first round","evidence":[],"nextSteps":["go on"],"blocker":""}'
claim='{"status":"complete","summary":"claim","evidence":["done"],"nextSteps":[],"blocker":""}'

# play NAME AGENT ARGS... runs the command, and keeps its result under NAME.
play() {
	name=$1 agent=$2 && shift 2
	AGENT=$agent "$corral" "$@" --exec "$exec" --state-dir "$state" --json >"$here/want/$name.json"
	id=$(sed -n 's/.*"runId": *"\([^"]*\)".*/\1/p' "$here/want/$name.json" | head -1)
}
# failing PATTERN is an agent that fails for some prompts.
failing() { printf '%s' "p=\$(cat); case \$p in $1) sleep 1; exit 1;; esac; echo \"old \$p\""; }
# rounds FIRST SECOND is a Ralph worker that gives two reports, and then fails.
rounds() { printf '%s' "echo >>$state/count; case \$(wc -l <$state/count) in 1) echo '$1';; 2) echo '$2';; *) exit 1;; esac"; }

play chain-1 "$(failing 'two*|three*')" run "$here/steps.js"
play chain-2 "$(failing 'three*')" run "$here/steps.js" --resume "$id"
play chain-3 "$works" run "$here/steps.js" --resume "$id"
play chain-4 'exit 1' run "$here/steps.js" --resume "$id"
play race "$works" run "$here/race.js"
play unanswered 'exit 1' run "$here/steps.js"
play no-journal "$works" run "$here/steps.js" --no-journal
(export CORRAL_DEPTH=1 && play nested "$works" run "$here/steps.js")
play ralph "$(rounds "$go_on" "$go_on")" ralph 'Tidy up' --max-rounds 5 && rm "$state/count"
play ralph-checked "$(rounds "$claim" "$go_on")" ralph 'Tidy up' --max-rounds 5 --verify false && rm "$state/count"

AGENT="p=\$(cat); case \$p in four*) exec sleep 3;; esac; echo \"old \$p\"" \
	"$corral" run "$here/steps.js" --exec "$exec" --state-dir "$state" --meta '{"name":"killed","description":"d"}' &
sleep 2 && kill -9 $!

printf '[tenants.acme]\ntoken = "not-a-real-token-0123"\ndir = "/usr"\n' >"$state/config.toml" && chmod 600 "$state/config.toml"
AGENT=$works "$corral" mcp --http 127.0.0.1:48613 --config "$state/config.toml" --exec "$exec" --state-dir "$state" &
server=$! && sleep 2
post() {
	curl -si --noproxy '*' 127.0.0.1:48613/mcp -H 'Authorization: Bearer not-a-real-token-0123' -H 'Content-Type: application/json' \
		-H 'Accept: application/json, text/event-stream' ${session:+-H "Mcp-Session-Id: $session"} -d "{\"jsonrpc\":\"2.0\",$1}"
}
session=$(post '"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}' |
	tr -d '\r' | sed -n 's/^Mcp-Session-Id: //p')
post '"method":"notifications/initialized"'
post '"id":2,"method":"tools/call","params":{"name":"workflow","arguments":{"meta":{"name":"tenant","description":"d"},"script":"return await agent(`hello`)"}}'
kill $server && wait $server

# A host may choose its own ids, and its provider reports usage.
mkdir "$state/host" && cd "$state/host" && cp "$checkout/go.sum" . &&
	sed 's|^module .*|module host|' "$checkout/go.mod" >go.mod &&
	go mod edit -require github.com/corral-run/corral@v0.0.0 -replace "github.com/corral-run/corral=$checkout" &&
	cp "$here/host.go" . && go run . "$state"

"$corral" runs --json --state-dir "$state" >"$here/want/list.json"
"$corral" runs --json --state-dir "$state" --tenant acme >"$here/want/list-acme.json"
mv "$state/journals" "$state/runs" "$here" && rm -r "$state"
