import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.en.EnglishAnalyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.analysis.synonym.SynonymGraphFilter;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;

/** Loads a synonym file behind a stop filter, as a strict Solr does, and prints each query's terms. */
public class Synonyms {
  public static void main(String[] files) throws Exception {
    Analyzer analyzer = new StandardAnalyzer(EnglishAnalyzer.ENGLISH_STOP_WORDS_SET);
    SolrSynonymParser parser = new SolrSynonymParser(true, true, analyzer);
    parser.parse(new StringReader(Files.readString(Path.of(files[0]))));
    var synonyms = parser.build();
    for (String query : Files.readAllLines(Path.of(files[1]))) {
      try (TokenStream terms = new SynonymGraphFilter(analyzer.tokenStream("", query), synonyms, true)) {
        CharTermAttribute term = terms.addAttribute(CharTermAttribute.class);
        terms.reset();
        while (terms.incrementToken()) System.out.write((term + " ").getBytes("UTF-8"));
        terms.end();
      }
      System.out.println();
    }
  }
}
