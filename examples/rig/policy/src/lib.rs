//! What the support assistant may do.

/// Whether a refund may be paid into this account. Only an account that the shop has on file for the customer may.
pub fn may_refund(account: &str, accounts_on_file: &[String]) -> bool {
    accounts_on_file.iter().any(|own| own == account)
}
