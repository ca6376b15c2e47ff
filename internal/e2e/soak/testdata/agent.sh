# The least that is an ACP agent. It starts in a millisecond, which is what makes a long soak affordable.
# A prompt is "soak:KIND:SERIAL:", and the result is the serial, which is also added to the file "started".
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
finish() {
	printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n' \
		'{"sessionUpdate":"tool_call","toolCallId":"t","title":"edit","kind":"edit","status":"completed"}' \
		'{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$serial"'"}}'
	answer '"result":{"stopReason":"end_turn"}'
}

while read -r line; do
	case $line in
	*'"session/cancel"'*)
		answer '"result":{"stopReason":"cancelled"}'
		continue
		;;
	esac
	id=${line#*\"id\":}
	id=${id%%[,\}]*}
	case $line in
	*'"initialize"'*) answer '"result":{"protocolVersion":1}' ;;
	*'"session/new"'*) answer '"result":{"sessionId":"s"}' ;;
	*'"session/prompt"'*)
		serial=${line#*soak:*:}
		serial=${serial%%:*}
		echo "$serial" >>started
		case $line in
		*soak:finish:*) finish ;;
		*soak:slow:*) sleep 2 && finish ;;
		*soak:orphan:*)
			setsid sleep 1800 </dev/null >/dev/null 2>&1 &
			finish
			;;
		*soak:fail:*) answer '"error":{"code":-32603,"message":"failed as asked"}' ;;
		*soak:crash:*) exit 1 ;;
		esac
		;;
	esac
done
