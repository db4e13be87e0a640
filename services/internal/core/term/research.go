package term

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/core/past"
)

// A command that needs history leaves the term while the log is read, and the term goes on writing. This file lets the
// command catch up with those commits when it is back, without another read.

// trail lists the term's commits that hold edits, from older to newer. The term holds only its end, and a command
// holds the link at which it left. So a link lives for just as long as some command has yet to see it, and a command
// that never comes back needs no cleaning up. Only the term's own goroutine follows it.
type trail struct {
	commit []events.Event
	next   *trail
}

// extend adds a commit to the trail's end, and returns the new end.
func (t *trail) extend(commit []events.Event) *trail {
	if !slices.ContainsFunc(commit, isEdit) {
		return t
	}
	t.next = &trail{commit: commit}
	return t.next
}

func isEdit(e events.Event) bool {
	_, edited := past.Edited(e)
	return edited
}

// Researched gives the command the outcome of past.Research through its Head.
func (r *Command) Researched(dossier *past.Dossier, err error) {
	r.Dossier = dossier
	r.researchErr = err
}

// awaitsResearch reports whether the command needs history that has yet to be read.
func (r *Command) awaitsResearch() bool {
	return past.Needed(r.Body) && r.Dossier == nil && r.researchErr == nil
}

// decideWithoutDossier asks for research, or passes on its refusal. A repeat needs neither: it gets its first answer.
func (r *Command) decideWithoutDossier(t *Term) {
	if _, repeat, _ := t.batch.Recall(r.Origin); repeat {
		r.Reply, r.err = t.batch.CommandWithin(r.Owners, r.Origin, r.Body)
		return
	}
	r.err = r.researchErr
	r.research = r.researchErr == nil
}

// leaveForResearch notes where the log ends. No batch may be open.
func (r *Command) leaveForResearch(t *Term) {
	r.Head = past.HeadOf(t.core.State)
	r.seen = t.trail
}

// catchUp shows the dossier the commits that were written since it was last up to date.
func (r *Command) catchUp() {
	for r.Dossier != nil && r.seen.next != nil {
		r.seen = r.seen.next
		for _, e := range r.seen.commit {
			if isEdit(e) {
				r.Dossier.Observe(e)
			}
		}
	}
}
