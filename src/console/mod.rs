use crate::http::Route;
pub fn routes() -> impl Iterator<Item = Route> {
    std::iter::empty()
}
