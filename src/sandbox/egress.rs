pub struct Egress;
impl Egress {
    pub fn open(
        _: &super::jail::Jail,
        _: &std::sync::Arc<super::audit::Audit>,
        _: &[crate::policy::Endpoint],
    ) -> std::io::Result<Self> {
        Ok(Self)
    }
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}
