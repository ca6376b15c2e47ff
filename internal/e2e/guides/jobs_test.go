package guides

const billing = "def cents(total):\n    return int(total * 100)\n"

// jobs is what the agent does for each prompt in the guides.
var jobs = map[string]func(*agent){
	"Fix the rounding bug in billing.py.": func(a *agent) {
		a.edit("billing.py", "int(", "round(")
		a.start("pytest -q", "8 passed\n")(0)
		a.say("Totals are now rounded, and the tests pass.")
	},
	"Do refunds need the same fix?": func(a *agent) {
		if a.ask("Should refunds round up or down?", "direction", "up", "down") == "down" {
			a.say("Refunds already round down, so I changed nothing.")
		}
	},
	"Upgrade the dependencies.": func(a *agent) {
		exit := a.start("npm update && npm test", "")
		<-a.messages
		exit(0)
		a.say("Upgraded 14 packages and left React at 18.")
	},
	"Apply migration 0042 to staging.": func(a *agent) {
		a.edit("0042.sql", "", "ALTER TABLE orders ADD note text;\n")
		a.start("psql -f 0042.sql", "waiting for a lock on orders\n")
		<-a.cancelled.Done()
	},
}
