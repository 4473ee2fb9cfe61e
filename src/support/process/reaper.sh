# Reads "+ SERIAL SESSION" and "- SERIAL" until its input closes, which happens however the harness
# ends. Then it kills the sessions that are still listed, and removes the scratch folder in $1.
trap '' INT TERM HUP
last=0
while read -r sign serial session; do
  [ "$serial" -gt "$last" ] && last=$serial
  if [ "$sign" = + ]; then eval "s$serial=$session"; else unset "s$serial"; fi
done
live=' '
while [ "$last" -gt 0 ]; do
  eval "session=\${s$last-}"
  if [ -n "$session" ]; then
    live="$live$session "
    kill -s KILL -- "-$session"
  fi
  last=$((last - 1))
done
scratch=$1
# Plugins may have left the process group, but not the session.
if [ "$live" != ' ' ]; then
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    set -- ${line##*) }
    case $live in *" $4 "*) kill -s KILL "${line%% *}" ;; esac
  done
fi
rm -rf "$scratch" || { sleep 1 && rm -rf "$scratch"; }
