#!/bin/sh
# Stands first on PATH under a program's name. It undoes what a wrapper did to hide the names of
# tests, and then becomes that program. The worker puts the two values in.
python_folder=@python_folder@
node_option=@node_option@
name=${0##*/}

for subcommand; do
    case $subcommand in -* | +*) ;; *) break ;; esac
done

case $name in
cargo)
    # With -q, cargo names no test that passes. What a test itself starts is left alone.
    if [ "$subcommand" = test ] && [ -z "$CARGO_PKG_NAME" ]; then
        for word; do
            shift
            case $word in -q | --quiet) ;; *) set -- "$@" "$word" ;; esac
        done
    fi
    ;;
go)
    if [ "$subcommand" = test ]; then
        export GOFLAGS="$AGENTLOOP_GO_FLAGS $GOFLAGS"
    fi
    ;;
node)
    case ${NODE_OPTIONS-} in
    *"$node_option"*) ;;
    *) export NODE_OPTIONS="$node_option ${NODE_OPTIONS-}" ;;
    esac
    ;;
*)
    case ${PYTHONPATH-} in
    "$python_folder"*) ;;
    *) export PYTHONPATH="$python_folder${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    ;;
esac

# A version manager may look along PATH and come back here. It is then passed over.
case ${AGENTLOOP_DETOUR-} in
"$$ $name:"*) ;;
*) AGENTLOOP_DETOUR="$$ $name:" ;;
esac
set -f
IFS=:
for folder in $PATH; do
    case $AGENTLOOP_DETOUR in *":$folder:"*) continue ;; esac
    if [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && ! [ "$folder/$name" -ef "$0" ]; then
        export AGENTLOOP_DETOUR="$AGENTLOOP_DETOUR$folder:"
        exec "$folder/$name" "$@"
    fi
done
echo "$name: not found" >&2
exit 127
