package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// SeesWholeTree says whether [Emptied] proves that no descendant is left.
const SeesWholeTree = true

const (
	waitOptions       = syscall.WALL
	setChildSubreaper = 36 // PR_SET_CHILD_SUBREAPER
)

// adopt makes orphans come to this process and not to init, whatever session they have joined.
func adopt() (*syscall.SysProcAttr, error) {
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return nil, errno
	}
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0) // top would otherwise show "exe"
	// Pdeathsig follows the forking thread; init runs on the main one, which lasts.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}, nil
}

func awaitStragglers(int) {}

// signal reaches each descendant once. The group goes as one, so that a fork cannot slip past.
func (t *tree) signal(sig syscall.Signal) {
	all := Descendants(os.Getpid())
	grouped := !t.reaped.Load() && syscall.Kill(-t.leader, sig) == nil
	for _, pid := range all {
		if group, err := syscall.Getpgid(pid); err == nil && (!grouped || group != t.leader) {
			_ = syscall.Kill(pid, sig)
		}
	}
}

// Descendants returns every process below root.
func Descendants(root int) []int {
	children := listedChildren
	if _, err := os.Stat("/proc/thread-self/children"); err != nil { // the kernel may be built without it
		children = scannedChildren()
	}
	found := children(root)
	seen := map[int]bool{}
	for i := 0; i < len(found); i++ {
		if !seen[found[i]] {
			seen[found[i]] = true
			found = append(found, children(found[i])...)
		}
	}
	return found
}

func listedChildren(pid int) (children []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	for _, task := range numberedEntries(tasks) {
		list, _ := os.ReadFile(tasks + strconv.Itoa(task) + "/children") // gone means no children
		for field := range bytes.FieldsSeq(list) {
			if child, err := strconv.Atoi(string(field)); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

func scannedChildren() func(pid int) []int {
	byParent := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		if parent, err := Parent(pid); err == nil {
			byParent[parent] = append(byParent[parent], pid)
		}
	}
	return func(pid int) []int { return byParent[pid] }
}

func numberedEntries(path string) (numbers []int) {
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// Parent returns the parent of a process.
func Parent(pid int) (int, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, err
	}
	// "pid (name) state parent ...", where the name may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0, syscall.ESRCH
	}
	return strconv.Atoi(string(fields[1]))
}
