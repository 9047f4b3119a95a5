# Ends the commands of the process that started this script, once that has gone.
#
# Standard input is a pipe from that process, which writes "+ ID" when it starts
# a process group and "- ID" when the group has ended. However the process ends,
# the pipe is then closed. $1 is a mark that is in every command's environment.
#
# The project's name is kept out of this text, so that whoever kills its
# processes by their command lines does not kill this one too.

mark=$1

# The set of groups is kept as variables named group_ID, as sh has no tables.
while read -r change id; do
	case $change in
	+) eval "group_$id=" ;;
	-) unset "group_$id" ;;
	esac
done

# On Linux, add the groups of all processes that inherited the mark. That finds
# daemons, and commands that a coding agent gave groups of their own.
find_marked() {
	# Elsewhere there is no /proc, or its ids are those of another namespace.
	[ /proc/self -ef /proc/$$ ] || return
	for file in $(grep -lF -e "$mark" /proc/[0-9]*/environ); do
		# The fields come after the program's name, which may hold any text.
		fields=
		while read -r line; do fields=${line##*) }; done <"${file%environ}stat"
		set -- $fields
		[ "${3:-0}" -gt 1 ] && eval "group_$3="
	done
}

# Succeeds if any group was there to get the signal.
signal() {
	set | {
		missed=1
		while IFS== read -r name _; do
			case $name in
			group_*) kill -s "$1" -- "-${name#group_}" && missed=0 ;;
			esac
		done
		return $missed
	}
}

find_marked
signal TERM || exit 0
sleep 1
find_marked
signal KILL
