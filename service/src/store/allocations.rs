//! The allocations that a cluster may hold for the service. Each is recorded before it is asked
//! for, so that after a crash all of them can be released.

use anyhow::Result;

use super::Store;

impl Store {
    pub(crate) fn add_allocation(&self, name: &str, cluster: &str) -> Result<()> {
        self.writer().execute("INSERT INTO allocations VALUES (?, ?)", [name, cluster])?;
        Ok(())
    }

    pub(crate) fn remove_allocation(&self, name: &str) -> Result<()> {
        self.with_reserve(|| {
            self.writer().execute("DELETE FROM allocations WHERE name = ?", [name])?;
            Ok(())
        })
    }

    /// The name of each, and of its kind of cluster.
    pub(crate) fn allocations(&self) -> Result<Vec<(String, String)>> {
        let reader = self.reader();
        let mut query = reader.prepare("SELECT name, cluster FROM allocations")?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}
