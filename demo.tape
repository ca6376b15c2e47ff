# Records docs/demo.gif with VHS 0.10. The second step keeps it under 3 MB.
#   go install . && vhs demo.tape
#   ffmpeg -i docs/demo.gif -vf 'fps=5,split[a][b];[a]palettegen=max_colors=96[p];[b][p]paletteuse=dither=none' small.gif && mv small.gif docs/demo.gif
# If the machine is busy, frames are dropped and the result plays too fast.
# The seed fixes the ids. Every step waits for the screen; a Sleep only gives the viewer time to read.
Output docs/demo.gif
Require inflight

Set FontFamily "DejaVu Sans Mono"
Set FontSize 15
Set LetterSpacing 0
Set Width 1080
Set Height 560
Set Padding 14
Set Framerate 5
Set WaitTimeout 40s
Set Theme { "background": "#16161e", "foreground": "#d0d4dc" }
Env COLORTERM "truecolor"

Hide
Type "clear; inflight demo --seed 1 --theme dark --config /dev/null"
Enter
Wait+Screen /stuck +migrate-2903/
Type "g"
Show

# A delegation has gone silent and risen to the top with the reason. Two more are queued behind it.
Sleep 2500ms

# What it has changed, and what ends with it; then the proof that it stopped, and the queue moves.
Type "x"
Wait+Screen /Cancel migrate-2903#\d+\?/
Sleep 3500ms
Type "y"
Wait+Screen /migrate-2903#\d+ has stopped/
Sleep 2s

# No work runs on a half-loaded worker.
Type "4"
Wait+Screen /review-1/
Sleep 2s

# A live transcript.
Type "1/tests-76fc"
Enter
Type "L"
Wait+Screen /Transcript +tests-76fc/
Sleep 4500ms
Hide
Escape
Wait+Screen /─ Delegations/
Escape
Wait+Screen /held +deploy-4fb8/
Type "g"
Wait+Screen /▌.*held +deploy-4fb8/
Show

# An edit waits for approval, with its diff.
Sleep 1s
Type "a"
Wait+Screen /checkout:2.4.1/
Sleep 3s
Type "y"
Wait+Screen /running +deploy-4fb8/

# An agent asks a question.
Type "g"
Wait+Screen /▌.*held +launch-8874/
Sleep 1s
Type "a"
Wait+Screen /production/
Sleep 2500ms
Enter
Wait+Screen /running +launch-8874/

# A runaway is flagged, and then held at its budget.
Type "g"
Wait+Screen /▌.*held +install-8af6/
Sleep 1500ms
Type "d"
Wait+Screen /10 of 10 tool calls/
Sleep 2500ms
Type "y"

# A worker's link drops. Its agent works on, and no line is missing when it returns.
Wait+Screen /away +export-90a7/
Type "g"
Sleep 2500ms
Type "L"
Wait+Screen /Transcript +export-90a7/
Type "o"
Wait+Screen /Exported all 28 batches/
Sleep 3s

Hide
Type "q"
