# Records docs/demo.gif with VHS 0.10:  go install . && vhs demo.tape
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
Wait+Screen /migrate-2903/
Show

# A delegation goes silent, and rises to the top with the reason.
Wait+Screen /stuck +migrate-2903/
Wait+Screen /held +deploy-4fb8/
Type "g"
Sleep 3s

# What it has changed, and what ends with it; then the proof that it stopped.
Type "x"
Wait+Screen /Cancel migrate-2903#\d+\?/
Sleep 4s
Type "y"
Wait+Screen /migrate-2903#\d+ has stopped/
Sleep 3s

# No work runs on a half-loaded worker.
Type "4"
Wait+Screen /activating +review-1/
Sleep 2500ms
Type "j"
Wait+Screen /ready +review-1/
Sleep 2s

# A permission request waits for a decision.
Type "1g"
Wait+Screen /held +deploy-4fb8/
Sleep 1s
Type "a"
Wait+Screen /Approve/
Sleep 3s
Type "y"
Wait+Screen /Rolled out/
Sleep 2500ms

Hide
Type "q"
