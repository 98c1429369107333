package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var errConflict = errors.New("the Node has changed")

// rule names a safeguard that a play can take from the product, to show that the audit notices.
type rule string

const (
	leaseVeto   rule = "the Lease veto"
	witnessRule rule = "the witness rule"
	countReset  rule = "the reset of the count"
)

type question struct {
	pool    *pool
	basis   v1alpha1.Basis
	since   time.Time
	deleted bool
	answer  *existence.Answer
	// truth is what the sources really showed, for the audit.
	truth look
}

// pass is one reconciliation of one Node.
type pass struct {
	*operator
	lifecycle.Snapshot
	memo   *memo
	pool   *pool
	stored *record
}

func (o *operator) reconcile(m *memo) {
	p := &pass{operator: o, memo: m, stored: o.etcd.record(m.uid)}
	p.begin()
	answered := p.Answer != nil
	if answered {
		o.noteLook(m.uid, m.question.truth)
	}
	decision, err := p.run()
	if err != nil {
		o.remind(&m.wakeAt, o.now.Add(time.Second), m.pass)
		return
	}
	if answered {
		o.noteAnswerFiled(m.uid, m.question.truth)
	}
	o.notePass(m.uid)
	p.end(decision)
	if !decision.WakeAt.IsZero() {
		o.remind(&m.wakeAt, latest(decision.WakeAt, o.now.Add(time.Millisecond)), m.pass)
	}
}

func (p *pass) begin() {
	m := p.memo
	p.NoSourceFix = func(*nodes.Node) string { return "Add a source." }
	if p.Node = p.cached(m.name); p.Node != nil && p.Node.UID != m.uid {
		p.Node, p.Namesake = nil, p.Node
	}
	if p.stored != nil {
		p.Record = &p.stored.NodeCleanup
	}
	if p.Node == nil {
		if p.Departed = m.departed; p.Departed == nil && p.stored != nil {
			p.Departed = p.stored.node.Node
		}
	}
	p.choosePolicy()
	if q, n := m.question, cmp.Or(p.Node, p.Departed); q != nil && q.pool == p.pool && n != nil &&
		q.deleted == (p.Node == nil) && q.basis == lifecycle.BasisOf(n, "") && q.since.Equal(n.Since) {
		p.Answer, p.Asking = q.answer, q.answer == nil
	}
	if m.pool == p.pool {
		p.AskedAt, p.GoneAt = m.askedAt, m.goneAt
	}
}

func (p *pass) choosePolicy() {
	n := cmp.Or(p.Node, p.Departed)
	p.Policy, p.Rivals, p.pool = nil, nil, nil
	if p.Record != nil && p.Record.Status.DeletedAt != nil {
		p.Policy = p.set.Named(p.Record.Status.Policy)
	}
	if p.Policy == nil && n != nil {
		p.Policy, p.Rivals = p.set.Governing(n)
	}
	if p.Policy != nil {
		p.pool = p.poolNamed(p.Policy.Name)
		p.Findable = n != nil && p.Node == nil && slices.ContainsFunc(p.pool.runners, func(r *runner) bool { return !r.ByHeartbeat() && r.Claims(n) })
	}
}

func (p *pass) run() (lifecycle.Decision, error) {
	p.noteReplacement()
	for range 100 {
		decision := p.decide()
		if decision.Need != lifecycle.NeedNothing {
			p.meet(decision.Need)
			if decision.Need == lifecycle.NeedLease {
				p.chooseAgain()
			}
			continue
		}
		if err := p.apply(decision); err != nil || decision.Action == lifecycle.ActionNone {
			return decision, err
		}
		if err := p.act(decision.Action); err != nil {
			return decision, err
		}
	}
	p.violate(busyLoop, "a pass over %s never ends", p.memo.name)
	return lifecycle.Decision{}, nil
}

func (p *pass) noteReplacement() {
	recorded := p.Node != nil && p.Record != nil && lifecycle.Replaced(&p.Record.Status, p.Node) && p.Record.Status.Basis.SystemUUID != p.Node.SystemUUID
	if p.Node == nil || p.pool == nil || !p.memo.replaced && !recorded {
		return
	}
	for _, r := range p.pool.runners {
		r.NoteReplaced(p.Node)
	}
	p.pool.requestSurvey()
	p.touch()
}

// chooseAgain follows an uncached read, which may have brought new labels.
func (p *pass) chooseAgain() {
	was := p.pool
	if p.choosePolicy(); p.pool != was {
		p.Answer, p.Asking, p.AskedAt = nil, false, time.Time{}
	}
}

func (p *pass) decide() lifecycle.Decision {
	if p.census == nil || p.unsafe && p.Record != nil && p.Record.Status.Confirmations > 0 {
		p.takeCensus()
	}
	p.Now, p.Census, p.Ledger = p.now, p.census, &p.ledger
	decision := lifecycle.Decide(p.Snapshot)
	if decision.Need == lifecycle.NeedNothing {
		p.ledger.Note(p.memo.uid, p.Node, decision.Status, p.now)
	}
	p.tally.Decisions++
	return decision
}

func (p *pass) readNode() *node {
	p.Departed = cmp.Or(p.Node, p.Departed)
	p.Node, p.Namesake = nil, nil
	switch n := p.etcd.named(p.memo.name); {
	case n == nil:
	case n.UID == p.memo.uid:
		p.Node = n.Node
		return n
	default:
		p.Namesake = n.Node
	}
	return nil
}

func (p *pass) meet(need lifecycle.Need) {
	switch n := p.etcd.node(p.memo.uid); need {
	case lifecycle.NeedLease:
		p.Lease = &nodes.Lease{}
		if p.readNode() != nil && p.disarmed != leaseVeto {
			*p.Lease = p.leaseOf(n)
		}
	case lifecycle.NeedAccess:
		p.Access = &lifecycle.Access{}
	case lifecycle.NeedWorkload:
		p.Workload = workloadOf(n)
	case lifecycle.NeedTrialEviction:
		p.Refusals = refusalsOf(n)
	}
}

func workloadOf(n *node) *lifecycle.Workload {
	workload := &lifecycle.Workload{}
	if n == nil {
		return workload
	}
	if !n.evicted {
		workload.Evictable = 1
	}
	if n.HasVolumes {
		workload.Attachments = []string{lifecycle.AttachmentPrefix + "data"}
	}
	if n.machine.has(localVolume) {
		workload.LocalVolumes = []string{"local PersistentVolume scratch"}
	}
	return workload
}

func refusalsOf(n *node) *lifecycle.Evictions {
	if n != nil && !n.evicted && n.machine.has(strictBudget) {
		return &lifecycle.Evictions{Refused: []string{"PodDisruptionBudget strict refuses"}}
	}
	return &lifecycle.Evictions{}
}

// apply writes in the controller's order. Any of the writes can be the last.
func (p *pass) apply(decision lifecycle.Decision) error {
	if p.Node != nil && p.Node.Marks.Within(decision.Marks) != p.Node.Marks {
		if err := p.mark(p.Node.Marks.Within(decision.Marks)); err != nil {
			return err
		}
	}
	if len(decision.Refuted) > 0 {
		p.memory.Add(p.memo.uid, decision.Refuted...)
		if err := p.saveMemory(); err != nil {
			return err
		}
		if p.pool != nil {
			p.pool.requestSurvey()
		}
	}
	if err := p.writeRecord(decision); err != nil || p.Node == nil {
		return err
	}
	return p.mark(decision.Marks)
}

// writeNode changes the Node, provided that it is as it was read.
func (p *pass) writeNode(do func(*node)) error {
	n := p.etcd.node(p.memo.uid)
	if n == nil || n.Node != p.Node {
		return errConflict
	}
	return p.write(func() { do(n) })
}

func (p *pass) mark(want nodes.Marks) error {
	if p.Node.Marks == want && (!want.Cordon || p.Node.Cordoned) {
		return nil
	}
	return p.writeNode(func(n *node) {
		p.setMarks(n, want)
		p.Node = n.Node
	})
}

func (p *pass) writeRecord(decision lifecycle.Decision) error {
	if decision.Status == nil {
		if p.stored == nil {
			return nil
		}
		return p.write(func() { p.etcd.records, p.stored, p.Record = without(p.etcd.records, p.stored), nil, nil })
	}
	if p.stored == nil {
		if err := p.write(p.createRecord); err != nil {
			return err
		}
	}
	if decision.VoidApprovals {
		if err := p.write(func() { p.Record.Spec.ApprovedHolds = nil }); err != nil {
			return err
		}
	}
	return p.write(func() {
		before, status := &p.Record.Status, decision.Status
		if p.disarmed == countReset && p.Answer != nil && status.Verdict != v1alpha1.VerdictGone && before.Phase == v1alpha1.PhaseConfirming {
			status.Confirmations, status.FirstGoneAt, status.LastGoneAt = before.Confirmations, before.FirstGoneAt, new(*before.LastGoneAt)
			status.Phase, status.LastGoneAt.Time = before.Phase, p.now
		}
		if p.history != nil && (before.Phase != status.Phase || before.Reason != status.Reason || before.Confirmations != status.Confirmations) {
			p.trace("%s: %s %s %s %v", p.memo.name, status.Phase, status.Confirmed, status.Reason, status.Holds)
		}
		*before = *status
		p.stored.node.Node = cmp.Or(p.Node, p.Departed)
		if n := p.etcd.node(p.memo.uid); n != nil {
			p.stored.node.machine, p.stored.node.pool = n.machine, n.pool
		}
	})
}

func (p *pass) createRecord() {
	p.stored = &record{node: node{Node: cmp.Or(p.Node, p.Departed)}}
	p.Record = &p.stored.NodeCleanup
	p.Record.Name, p.Record.Spec = v1alpha1.RecordName(p.memo.name, p.memo.uid), v1alpha1.NodeCleanupSpec{NodeName: p.memo.name, NodeUID: p.memo.uid}
	p.etcd.records = append(p.etcd.records, p.stored)
}

func (p *pass) act(action lifecycle.Action) error {
	switch action {
	case lifecycle.ActionEvict:
		return p.writeNode(func(n *node) {
			p.auditBurden(n, "drained")
			p.Evicted = refusalsOf(n)
			n.evicted = len(p.Evicted.Refused) == 0
		})
	case lifecycle.ActionDelete:
		return p.writeNode(func(n *node) {
			p.trace("%s is deleted", n.Name)
			p.auditDelete(n)
			p.remove(n)
			p.NoteDeleted()
			p.choosePolicy()
		})
	case lifecycle.ActionRestore:
		return p.write(p.restore)
	}
	return nil
}

func (p *pass) restore() {
	restores := 0
	for _, r := range p.etcd.records {
		if r.Spec.NodeName == p.memo.name && r.Status.RestoredAt != nil {
			restores++
		}
	}
	was := p.stored.node
	if restores >= 3 || was.machine == nil || p.etcd.named(p.memo.name) != nil {
		p.RestoreRefusal = "it is refused"
		return
	}
	summary := *was.Node
	summary.Cordoned, summary.Marks, summary.ShutDown, summary.RestoredFrom = false, nodes.Marks{}, false, p.Record.Name
	p.Namesake = p.create(summary, was.pool, was.machine).Node
	for _, m := range p.machines {
		if m.nodeName == summary.Name {
			p.followKubelet(m)
		}
	}
}

// end files the answer that the pass has used, and sends off its question.
func (p *pass) end(decision lifecycle.Decision) {
	m, o := p.memo, p.operator
	var next *question
	if ask := decision.Ask; ask != nil {
		next = &question{pool: p.pool, basis: lifecycle.BasisOf(ask.Node, ""), since: ask.Node.Since, deleted: ask.Deleted}
	}
	if m.replaced = false; p.Node == nil {
		m.departed = nil
	}
	if p.Answer != nil {
		m.pool, m.askedAt, m.goneAt = p.pool, p.Answer.At, p.Answer.GoneAt
		m.surveyBound = existence.Decisive(p.Answer.Sources).Verdict == v1alpha1.VerdictGone && p.Node != nil
	}
	if !p.Asking || decision.Status == nil {
		m.question = next
	}
	if decision.Status == nil {
		m.pool = nil
	}
	if next == nil {
		return
	}
	asked := o.now
	next.pool.ask(*decision.Ask, func(answer existence.Answer, truth look) {
		if answer.At.IsZero() {
			answer.At, answer.Done = asked, asked
		}
		if o.disarmed == witnessRule {
			for i := range answer.Sources {
				answer.Sources[i].Doubts = nil
			}
		}
		next.answer, next.truth = &answer, truth
		o.enqueue(m)
	})
}
