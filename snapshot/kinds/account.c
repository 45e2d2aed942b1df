/* The agent's row in passwd. */
#include "policy/base/fault.h"
#include "snapshot/kinds/observer.h"

OBSERVER(account_observe)
{
	const struct account *account = accounts_find(host_view->accounts, subject->user);

	if (!account)
		return true;
	parts_put(found, &(struct part){ .kind = kind,
					 .name = (char *)account->name,
					 .id.account.uid = account->uid });
	return !account->malformed ||
	       fault(error,
		     "line %u of " ACCOUNTS_PATH " is malformed or repeated; mend it with vipw",
		     account->line);
}
