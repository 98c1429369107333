package check

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func (c *checker) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return c.Clientset.CoreV1().Secrets(c.operator.Namespace).Get(ctx, name, metav1.GetOptions{})
}

func sendTestMessage(ctx context.Context, note noter, sender notify.Sender, p *policy.Policy) {
	if p.Spec.Notify == nil {
		note(Skipped, "It has no notify, so no test message was sent.")
		return
	}
	event := notify.Event{Kind: notify.Test, At: time.Now().UTC().Truncate(time.Second)}
	message := notify.Compose(p.Name, []notify.Event{event}, 0)
	if err := sender.Send(ctx, *p.Spec.Notify, message); err != nil {
		note(Failed, "The test message was not delivered from here: %v.", err)
	} else {
		note(OK, "The receiver took a test message from here. Make sure that it shows in the chat, as some receivers accept what they cannot show.")
	}
}
