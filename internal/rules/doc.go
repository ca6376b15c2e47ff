// Package rules groups the rules that several parts must apply in the same way: the hub, the
// workers, the dashboard and the command line. The packages under it do no I/O of their own.
package rules
