package connect

import (
	"errors"
	"fmt"
	"sync"
)

const (
	// MaxReply bounds one reply, after decompression.
	MaxReply = 32 << 20
	// replyBudget bounds the memory of all replies that are being read at one time, from whichever providers.
	replyBudget = 40 << 20
	// maxOrdinaryReply is more than any reply needs but a long list.
	maxOrdinaryReply = 1 << 20
	// keptForOrdinary is the part of the budget that long lists cannot take.
	keptForOrdinary = 4 << 20
	// shareOfFree is how many times the free budget one reply may hold. The factor lets a reply that is alone reach MaxReply.
	shareOfFree = MaxReply / (replyBudget - MaxReply)
)

// ErrTooLarge names both limits, as chance decides which one an endless reply meets, and a status must not change with every call.
var ErrTooLarge = fmt.Errorf("the reply is larger than %d MiB, or than its share of the %d MiB for all replies under way",
	MaxReply>>20, replyBudget>>20)

// IsTooLarge says whether a reply was refused for its size, so that a smaller page may do.
func IsTooLarge(err error) bool {
	return errors.Is(err, ErrTooLarge) || errors.Is(err, errTooManyEntries)
}

var budget struct {
	sync.Mutex
	used int
}

// Reservation is one reply's part of the memory that all replies share. The zero value holds none.
type Reservation struct{ held int }

// Grow takes that many more bytes, or returns why the reply is refused. When the budget runs
// short, the largest replies are refused first, so one provider's flood does not fail the calls to another.
func (r *Reservation) Grow(bytes int) error {
	budget.Lock()
	defer budget.Unlock()
	held := r.held + bytes
	free := replyBudget - budget.used - bytes
	if held > shareOfFree*free {
		return ErrTooLarge
	}
	if held > maxOrdinaryReply && free < keptForOrdinary {
		return ErrTooLarge
	}
	budget.used += bytes
	r.held = held
	return nil
}

// Release gives everything back.
func (r *Reservation) Release() {
	budget.Lock()
	defer budget.Unlock()
	budget.used -= r.held
	r.held = 0
}
